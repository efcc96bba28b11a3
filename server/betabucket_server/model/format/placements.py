"""Where a decision stood in its list, as two 30-bit codes that its id and its `Shown` both carry.

    place (16), comparison (14) | weight, in units of 2^-26 (30)

The weight is fixed when the decision is made. So a reward takes back just the failure that was
counted, on any replica, however the weights have moved since.
"""

from typing import Any

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Codes, Floats, Ints, Records

PLACEMENT_CODES = 2
LAST_PLACE = 2**16 - 1  # Any later one is stored as this.
_WEIGHT_UNIT = 2.0**-26


@kernel
def encode(places: Ints, comparisons: Ints, weights: Floats, pages: int) -> Codes:
    """A weight is under 16. The pages come last, with the place 0."""
    codes = np.zeros((len(places) + pages, PLACEMENT_CODES), np.uint32)
    for i in range(len(places)):
        codes[i, 0] = min(places[i], LAST_PLACE) | comparisons[i] << 16
        codes[i, 1] = np.rint(weights[i] / _WEIGHT_UNIT)
    return codes


@inlined
def read(decision: Any, codes: Codes) -> None:
    decision.place, decision.comparison = codes[0] & LAST_PLACE, codes[0] >> 16
    decision.weight = codes[1] * _WEIGHT_UNIT


@kernel
def read_all(decisions: Records, placements: Codes) -> None:
    for i in range(len(decisions)):
        read(decisions[i], placements[i])
