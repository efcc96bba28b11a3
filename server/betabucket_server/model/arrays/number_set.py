"""A set of small integers that gives up the lowest first."""

import numpy as np

from betabucket_server.model.arrays.types import NO_INTS, PIECE, Flags, Ints, grown


class NumberSet:
    def __init__(self, members: Flags) -> None:
        self._members, self._count = members, int(np.count_nonzero(members))
        self._floor = 0  # No member is lower.

    def __len__(self) -> int:
        return self._count

    def add(self, numbers: Ints) -> None:
        """Add distinct numbers."""
        if len(numbers):
            self._members = grown(self._members, int(numbers.max()) + 1)
            self._count += int(np.count_nonzero(~self._members[numbers]))
            self._members[numbers], self._floor = True, min(self._floor, int(numbers.min()))

    def take(self, most: int) -> Ints:
        """Remove and return the lowest, in order."""
        taken, most = NO_INTS, min(most, self._count)
        while len(taken) < most:
            found = self._floor + np.flatnonzero(self._members[self._floor : self._floor + PIECE])
            taken = np.concatenate([taken, found[: most - len(taken)]])
            self._floor = self._floor + PIECE if len(taken) < most else int(taken[-1])
        self._members[taken], self._count = False, self._count - most
        return taken
