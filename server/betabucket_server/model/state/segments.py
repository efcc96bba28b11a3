"""The segments that a bandit knows."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.arrays.roster import RosterGrowth
from betabucket_server.model.arrays.types import Ints, Records, grown
from betabucket_server.model.buckets import DEFAULT_SEGMENT, Segments
from betabucket_server.model.errors import Invalid, quoted
from betabucket_server.model.pausing import give_way
from betabucket_server.model.state.twins import NameRoster, segment_spelling

_BLOCK, _BLOCKS_PER_STEP = 256, 64


class SegmentRoster(NameRoster):
    def __init__(
        self, rule: Segments, names: Sequence[str], table: Records, added: Mapping[str, int]
    ) -> None:
        super().__init__(names, table, segment_spelling)
        self.rule = rule
        self.added = dict(added)  # declared since the bandit was made, and by which sequence
        self.open = not rule.names
        self.growth = RosterGrowth(self)
        # For each block of numbers, a time that none of its leases is before. It is not stored.
        leases = np.where(table["tag"] != 0, table["lease"], math.inf)
        self._oldest = np.minimum.reduceat(leases, np.arange(0, len(leases), _BLOCK))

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

    def declare(self, rule: Segments, tag: int, sequence: int) -> None:
        new = self.missing(rule.names)
        self.growth.make_room(len(new), give_way)
        self.add(new, tag, sequence)
        self.added |= dict.fromkeys(new, sequence)
        self.rule = rule

    def as_they_were(self, numbers: Ints, sequence: int) -> Ints:
        """Where rows fell then: a segment that was declared since was part of `other`."""
        later = [self.numbers[name] for name, at in self.added.items() if at > sequence]
        return np.where(np.isin(numbers, later), self.find([self.rule.other or ""]), numbers)

    def check_room(self, names: Sequence[str]) -> None:
        if len(self) + len(names) <= limits.SEGMENTS:
            return
        total = len(self) + len(self.missing(names))
        advice = "forget some, set forget_after, or hash the contexts"
        limits.within("segments", total, limits.SEGMENTS, "segments", advice)

    def lease(self, numbers: Ints, until: float) -> None:
        self.announce(numbers)
        leases, blocks = self.table["lease"], numbers // _BLOCK
        leases[numbers] = np.maximum(leases[numbers], until)
        self._oldest = grown(self._oldest, self.count // _BLOCK + 1, math.inf)
        self._oldest[blocks] = np.minimum(self._oldest[blocks], until)

    def oldest_lease(self) -> float:
        """No lease is before this."""
        return float(self._oldest.min(initial=math.inf))

    def leased_until(self, time: float) -> Iterator[Ints]:
        """Yield in order, some at a time, the numbers whose leases ended by then."""
        blocks = np.flatnonzero(self._oldest <= time)
        for start in range(0, len(blocks), _BLOCKS_PER_STEP):
            give_way()
            some = blocks[start : start + _BLOCKS_PER_STEP]
            numbers = some[:, None] * _BLOCK + np.arange(_BLOCK)
            places = np.minimum(numbers, self.count - 1)
            used = (self.table["tag"][places] != 0) & (numbers < self.count)
            leases = np.where(used, self.table["lease"][places], math.inf)
            self._oldest[some] = leases.min(axis=1)
            yield numbers[leases <= time]
