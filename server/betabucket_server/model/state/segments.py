"""The segments that a bandit knows."""

from collections.abc import Sequence

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.arrays.types import Ints, Records
from betabucket_server.model.buckets import DEFAULT_SEGMENT, Segments
from betabucket_server.model.errors import Invalid, quoted
from betabucket_server.model.state.twins import NameRoster


class SegmentRoster(NameRoster):
    def __init__(self, rule: Segments, names: Sequence[str], table: Records) -> None:
        super().__init__(names, table)
        self.rule = rule
        self.open = not rule.names

    def resolve(self, names: Sequence[str]) -> tuple[Ints, Sequence[str]]:
        """Return the number of each row's segment, -1 for a new open one, and its name.

        The names come back as the same object if every row falls in the segment that it named.
        """
        numbers = self.find(names)
        if not len(numbers) or numbers[numbers.argmin()] >= 0:
            return numbers, names
        if "" in names:
            return self.resolve([name or DEFAULT_SEGMENT for name in names])
        self.refuse_twins("segments", names)
        rows = np.flatnonzero(numbers < 0).tolist()
        if self.open:
            limits.check_names("segments", [names[row] for row in rows], rows)
            return numbers, names
        if self.rule.other is None:
            declared = ", ".join(map(quoted, self.rule.names[:5]))
            text = f"{quoted(names[rows[0]])} is not declared; use a segment such as {declared}"
            raise Invalid("segments", text, rows)
        numbers[rows] = self.numbers[self.rule.other]
        return numbers, self.names[numbers].tolist()

    def check_room(self, names: Sequence[str]) -> None:
        total = len(self) + len(self.missing(names))
        advice = "forget some, set forget_after, or hash the contexts"
        limits.within("segments", total, limits.SEGMENTS, "segments", advice)

    def lease(self, numbers: Ints, until: float) -> None:
        leases = self.table["lease"]
        leases[numbers] = np.maximum(leases[numbers], until)
