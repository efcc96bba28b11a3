"""The sets of features that a bandit has had, and how a call's columns become codes."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np

from betabucket_server.model.arrays.types import Codes, Floats, Ints
from betabucket_server.model.buckets import Features, text_codes
from betabucket_server.model.errors import Invalid, UnknownName, quoted, require, require_length
from betabucket_server.model.format.snapshots import FeatureSet
from betabucket_server.model.priors.features.codes import LARGEST, Layout, number_codes


class FeatureSets:
    """Oldest first. It never changes: `followed_by` gives another."""

    def __init__(self, sets: list[FeatureSet]) -> None:
        self.all, self.layouts = sets, [_layout(each) for each in sets]
        self.current, self.layout = sets[-1], self.layouts[-1]
        self._first_revisions = [each.first_revision for each in sets]
        self._columns = {name: i for i, name in enumerate(self.current.buckets.columns)}
        self._ever_named = {name for each in sets for name in each.buckets.columns}

    def number_at(self, revision: int) -> int:
        return bisect_right(self._first_revisions, revision) - 1

    def numbers_at(self, revisions: Ints) -> Ints:
        return np.searchsorted(self._first_revisions, revisions, side="right") - 1

    def layout_at(self, revision: int) -> Layout:
        return self.layouts[self.number_at(revision)]

    def dropped_slots(self) -> set[int]:
        return {slot for each in self.all for slot in each.slots} - {*self.current.slots}

    def followed_by(self, buckets: Features, revision: int) -> "FeatureSets":
        """A feature keeps its slot while it keeps its name and kind."""
        old = zip(self.current.buckets.columns, self.layout.numeric, strict=True)
        kept = dict(zip(old, self.current.slots, strict=True))
        unused = count(1 + max(max(each.slots) for each in self.all))
        new = [(name, name in buckets.numbers) for name in buckets.columns]
        slots = tuple(kept[each] if each in kept else next(unused) for each in new)
        return FeatureSets([*self.all, FeatureSet(revision, buckets, slots)])

    def codes(
        self, texts: Mapping[str, Sequence[str]], numbers: Mapping[str, Floats], rows: int
    ) -> Codes:
        """Return each row's code for every feature. A column may come in both forms."""
        codes = np.zeros((rows, len(self._columns)), np.uint32)
        for name in {**texts, **numbers}:
            if (column := self._columns.get(name)) is not None:
                numeric = self.layout.numeric[column]
                codes[:, column] = _column(name, numeric, texts.get(name), numbers.get(name), rows)
            elif name not in self._ever_named:  # Callers may go on sending one that was dropped.
                declared = ", ".join(map(quoted, self.current.buckets.columns[:8]))
                text = f"{quoted(name)} is not one of this bandit's features, such as {declared}"
                raise UnknownName("features", f"{text}; add it with configure")
        return codes


def _layout(features: FeatureSet) -> Layout:
    numeric = (False,) * len(features.buckets.names) + (True,) * len(features.buckets.numbers)
    return Layout(features.slots, numeric)


def _column(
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
