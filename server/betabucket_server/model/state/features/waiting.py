"""Under `Features`, the decisions that wait for their windows, each with its context.

The estimator learns a decision at a time, so these cannot be summed as `Windows` sums cells. Past
a bound on their memory, the oldest are learned early; a reward that follows is then learned as it
comes.
"""

import math
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.grid import Grid
from betabucket_server.model.arrays.scatter import add_at
from betabucket_server.model.arrays.types import Codes, Flags, Floats, Ints
from betabucket_server.model.state.counts.windows import Slice

MOST_NUMBERS = 2**24  # A decision takes one for each feature, and FIRST_CODE more.
TRIALS, SUCCESSES, ARM, BORN, WEIGHT, FIRST_CODE = range(6)  # the planes of a slice's grid
_COLUMN_BITS = 8  # A serial's low bits are its column in the grid, and the rest its key.
_NUMBERS_PER_RELEASE = 16_384


class Lessons(NamedTuple):
    """What some decisions gained, under one set of features."""

    arms: Ints
    born: Ints  # tells the arm from a later one with its number
    codes: Codes
    trials: Floats
    successes: Floats
    times: Floats  # from which they decay
    weights: Floats  # of their failures

    def only(self, rows: Flags | Ints) -> "Lessons":
        return Lessons._make(column[rows] for column in self)


class Waiting:
    def __init__(self, slices: dict[tuple[float, int], Slice]) -> None:
        self.slices = slices  # by closing time and set of features

    @property
    def is_overfull(self) -> bool:
        held = sum(each.grid.size * len(each.grid.values) for each in self.slices.values())
        return held > MOST_NUMBERS

    def next_release(self) -> float:
        return -math.inf if self.is_overfull else min(self.slices, default=(math.inf,))[0]

    def hold(
        self, lessons: Lessons, serials: Ints, windowed: Flags, feature_set: int, now: float
    ) -> Flags:
        """Keep new trials whose windows are open, and whatever follows a trial that is kept."""
        held = np.zeros(len(serials), np.bool_)
        keys, columns = np.divmod(serials, 2**_COLUMN_BITS)
        for closes_at in np.unique(lessons.times[windowed]).tolist():
            if closes_at > now and (closes_at, feature_set) not in self.slices:
                planes = FIRST_CODE + lessons.codes.shape[1]
                self.slices[closes_at, feature_set] = Slice(Grid(planes))
            if (waiting := self.slices.get((closes_at, feature_set))) is None:
                continue
            grid, rows = waiting.grid, np.flatnonzero(windowed & (lessons.times == closes_at))
            if closes_at > now and not waiting.released_rows:
                new = rows[lessons.trials[rows] > 0]
                _, places = grid.reserve(keys[new], columns[new])
                grid.values[ARM, places] = lessons.arms[new]
                grid.values[BORN, places] = lessons.born[new]
                grid.values[WEIGHT, places] = lessons.weights[new]
                grid.values[FIRST_CODE:, places] = lessons.codes[new].T
            held[_add_to_kept(waiting, lessons, serials, rows)] = True
        return held

    def take_back(self, lessons: Lessons, serials: Ints) -> Flags:
        """Cancel the trials that are still kept, in whichever slice, and say which those are."""
        found = np.zeros(len(serials), np.bool_)
        for waiting in self.slices.values():
            found[_add_to_kept(waiting, lessons, serials, np.flatnonzero(~found))] = True
        return found

    def release(self) -> tuple[Lessons, int]:
        """Give up some of the slice that closes first, and say which set of features it has."""
        closes_at, feature_set = first = min(self.slices)
        waiting = self.slices[first]
        values = waiting.release(_NUMBERS_PER_RELEASE // len(waiting.grid.values)).values
        if waiting.is_spent:
            del self.slices[first]
        arms, born = values[ARM].astype(np.int64), values[BORN].astype(np.int64)
        codes, times = values[FIRST_CODE:].T.astype(np.uint32), np.full(len(arms), closes_at)
        lessons = Lessons(
            arms, born, codes, values[TRIALS], values[SUCCESSES], times, values[WEIGHT]
        )
        return lessons, feature_set

    def listed(self) -> list[tuple[float, int, int]]:
        return [(*key, each.released_rows) for key, each in self.slices.items()]


def _add_to_kept(waiting: Slice, lessons: Lessons, serials: Ints, rows: Ints) -> Ints:
    """Add those of the rows whose decisions the slice has yet to release, and return them."""
    grid, (keys, columns) = waiting.grid, np.divmod(serials[rows], 2**_COLUMN_BITS)
    kept = (grid.index.find(keys) >= waiting.released_rows) & (grid.find(keys, columns) >= 0)
    _, places = grid.reserve(keys[kept], columns[kept])
    rows = rows[kept]
    add_at(grid.values[TRIALS], places, lessons.trials[rows])
    add_at(grid.values[SUCCESSES], places, lessons.successes[rows])
    return rows
