"""Names numbered densely, so that the rest of the model can work on arrays."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betabucket_server.model.arrays.name_numbers import NameNumbers
from betabucket_server.model.arrays.number_set import NumberSet
from betabucket_server.model.arrays.types import (
    MOVED_PER_ADDED,
    NEARLY_FULL,
    PIECE,
    Ints,
    Pause,
    Records,
    distinct,
    grown,
    no_pause,
    steps,
)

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
        self.numbers, used = NameNumbers(), np.flatnonzero(table["tag"])
        self.numbers.add(self.names[used].tolist(), used.tolist())
        self._free = NumberSet(table["tag"] == 0)
        self.watchers: list[Callable[[Ints], None]] = []

    def __len__(self) -> int:
        return len(self.numbers)

    def find(self, names: Sequence[str]) -> Ints:
        """Return each name's number, or -1."""
        return self.numbers.find(names)

    def missing(self, names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(compress(names, (self.find(names) < 0).tolist())))

    def announce(self, numbers: Ints) -> None:
        """Call it before changing records, if a `RosterCopy` or a `RosterGrowth` is to work."""
        for watcher in self.watchers:
            watcher(numbers)

    def add(self, names: Sequence[str], tag: int, sequence: int) -> Ints:
        """Number the names that are new, and return their numbers."""
        new = self.missing(names)
        reused = self._free.take(len(new))
        first, self.count = self.count, self.count + len(new) - len(reused)
        numbers = np.concatenate([reused, np.arange(first, self.count)])
        self.table = grown(self.table, self.count)
        self.names = grown(self.names, self.count + 1, "")
        self.announce(numbers)
        self.names[numbers] = np.array(new, object)
        self.numbers.add(new, numbers.tolist())
        self.table["tag"][numbers] = tag
        self.table["born"][numbers] = sequence
        return numbers

    def rename(self, number: int, name: str) -> None:
        self.announce(np.array([number]))
        self.numbers.remove([self.names[number]])
        self.numbers.add([name], [number])
        self.names[number] = name

    def remove(self, numbers: Ints) -> None:
        """Free distinct numbers."""
        self.announce(numbers)
        self.numbers.remove(self.names[numbers].tolist())
        self._free.add(numbers)
        self.names[numbers] = ""
        self.table[numbers] = 0

    def known(self, names: Sequence[str]) -> Ints:
        """Return the distinct numbers of the names that have one."""
        numbers = np.unique(self.find(names))
        return numbers[numbers >= 0]


class RosterCopy:
    """Copies a roster as it was at one moment, in pieces, and undoes what changed meanwhile."""

    def __init__(self, roster: Roster) -> None:
        self._roster, self._count = roster, roster.count
        self._before: list[tuple[Ints, NDArray[Any], Records]] = []
        roster.watchers.append(self._note)

    def _note(self, numbers: Ints) -> None:
        numbers = numbers[numbers < self._count]
        self._before.append((numbers, self._roster.names[numbers], self._roster.table[numbers]))

    def pieces(self) -> Iterator[tuple[int, list[str], Records]]:
        """Yield the first number, the names and the records. The roster may change in between."""
        for span in steps(0, self._count, no_pause):
            names, table = self._roster.names[span].copy(), self._roster.table[span].copy()
            for numbers, old_names, old_records in reversed(self._before):
                inside = (span.start <= numbers) & (numbers < span.stop)
                places = numbers[inside] - span.start
                names[places], table[places] = old_names[inside], old_records[inside]
            yield span.start, names.tolist(), table

    def close(self) -> None:
        self._roster.watchers.remove(self._note)


class RosterGrowth:
    """Moves a large roster to larger arrays before it is full, a part of it for each addition."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._larger: tuple[Records, NDArray[Any]] | None = None
        self._uncopied = NumberSet(np.empty(0, np.bool_))
        while self._is_wanted(0):  # A roster is full when it is loaded.
            self._step(0, no_pause)

    def make_room(self, more: int, pause: Pause = no_pause) -> None:
        """Call it before adding up to so many names. The roster can be read in a `pause`."""
        effort = MOVED_PER_ADDED * more
        while self._is_wanted(more):
            self._step(more, pause)
            effort -= PIECE
            if effort <= 0 and len(self._roster) + more <= len(self._roster.table):
                return

    def _is_wanted(self, more: int) -> bool:
        nearly_full = len(self._roster) + more > max(NEARLY_FULL * len(self._roster.table), PIECE)
        return nearly_full or self._larger is not None

    def _copy_again(self, numbers: Ints) -> None:
        self._uncopied.add(distinct(numbers))

    def _step(self, more: int, pause: Pause) -> None:
        roster = self._roster
        if self._larger is None:
            room = 2 * (len(roster) + more)
            names = np.empty(room + 1, object)
            for some in steps(0, len(names), pause):
                names[some] = ""
            self._larger = np.zeros(room, roster.table.dtype), names
            self._uncopied = NumberSet(np.ones(roster.count, np.bool_))
            roster.watchers.append(self._copy_again)
        pause()
        table, names = self._larger
        numbers = self._uncopied.take(PIECE)
        table[numbers], names[numbers] = roster.table[numbers], roster.names[numbers]
        if not self._uncopied:
            roster.watchers.remove(self._copy_again)
            roster.table, roster.names, self._larger = table, names, None
