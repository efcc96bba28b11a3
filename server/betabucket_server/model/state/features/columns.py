"""Turns a call's column of one feature into codes."""

from collections.abc import Sequence

import numpy as np

from betabucket_server.model.arrays.types import Codes, Floats
from betabucket_server.model.buckets import text_codes
from betabucket_server.model.errors import Invalid, require, require_length
from betabucket_server.model.priors.features.codes import LARGEST, number_codes


def column_codes(
    name: str, numeric: bool, texts: Sequence[str] | None, numbers: Floats | None, rows: int
) -> Codes:
    field = f"features.{name}"
    for given in (texts, numbers):
        require_length(field, rows if given is None else len(given), rows)
    if numeric:
        numbers = np.full(rows, np.nan) if numbers is None else numbers
        require(field, ~(abs(numbers) > LARGEST), "give a finite number, within ±3.4e38")
        codes, other = number_codes(numbers), text_codes(texts) if texts else None
    else:
        codes = text_codes(texts or [""] * rows)
        other = None if numbers is None else number_codes(numbers)
    if other is not None and len(misfits := np.flatnonzero((other != 0) & (codes == 0))):
        advice = "a number, not text" if numeric else "a name, or declare it among the numbers"
        raise Invalid(field, f"give this feature {advice}", misfits)
    return codes
