"""Names numbered densely, so that the rest of the model can work on arrays."""

import heapq
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betabucket_server.model.arrays.types import Ints, Records, grown

# A number is given out again once its name is forgotten. These two fields tell the holders apart:
# `tag` is random, and 0 while the number is free; `born` is the sequence of the event that gave it.
IDENTITY = [("tag", "u8"), ("born", "i8")]


class Roster:
    """Each name has a number, and a record at that number in `table`."""

    def __init__(self, names: Sequence[str], table: Records) -> None:
        self.table = table
        self.count = len(names)
        # A spare last entry makes the number -1 the empty name.
        self.names: NDArray[Any] = np.array([*names, ""], object)
        self.numbers = dict(zip(names, range(self.count), strict=True))
        self.numbers.pop("", None)
        self._free: list[int] = np.flatnonzero(table["tag"] == 0).tolist()

    def __len__(self) -> int:
        return len(self.numbers)

    def find(self, names: Sequence[str]) -> Ints:
        """Return each name's number, or -1."""
        return np.fromiter(map(self.numbers.get, names, repeat(-1)), np.int64, len(names))

    def missing(self, names: Sequence[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if name not in self.numbers]

    def add(self, names: Sequence[str], tag: int, sequence: int) -> Ints:
        """Number the names that are new, and return their numbers."""
        new = self.missing(names)
        reused = [heapq.heappop(self._free) for _ in range(min(len(new), len(self._free)))]
        first, self.count = self.count, self.count + len(new) - len(reused)
        numbers = np.array([*reused, *range(first, self.count)], np.int64)
        self.table = grown(self.table, self.count)
        self.names = grown(self.names, self.count + 1, "")
        self.names[numbers] = np.array(new, object)
        self.numbers.update(zip(new, numbers.tolist(), strict=True))
        self.table["tag"][numbers] = tag
        self.table["born"][numbers] = sequence
        return numbers

    def remove(self, numbers: Ints) -> None:
        """Free distinct numbers."""
        for number in numbers.tolist():
            del self.numbers[self.names[number]]
            heapq.heappush(self._free, number)
        self.names[numbers] = ""
        self.table[numbers] = 0

    def known(self, names: Sequence[str]) -> Ints:
        """Return the distinct numbers of the names that have one."""
        numbers = np.unique(self.find(names))
        return numbers[numbers >= 0]
