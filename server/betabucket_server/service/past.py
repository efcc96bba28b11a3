"""A copy of a bandit's history by arm, to be read with no lock."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.types import Flags, Floats, Ints
from betabucket_server.model.state.bins import Bins, Counts, joined
from betabucket_server.model.state.history import History
from betabucket_server.service.guard import Guard

_CELLS_PER_STEP = 32_768


class Series(NamedTuple):
    """The bins that have something, oldest first."""

    starts: Ints
    widths: Ints
    trials: Floats
    successes: Floats


class Past:
    def __init__(self, guard: Guard, history: History, rest: Callable[[], None]) -> None:
        """It calls `rest` between steps."""
        while True:
            with guard:
                self.ladder, closings = history.by_arm.ladder, history.closings
                parts = [history.open_minute()]
            parts += copy_bins(guard, history.by_arm, rest)
            with guard:
                # Counts that moved meanwhile, from the open minute or by a merge, could come twice.
                if (history.closings, history.by_arm.ladder) == (closings, self.ladder):
                    break
        self.counts = joined(parts)
        self.whole_since, self._earlier_width = history.whole_since, history.earlier_width

    def keep(self, which: Flags) -> None:
        self.counts = Counts._make(column[..., which] for column in self.counts)

    def series(self, *columns: int, since: float = 0) -> Series:
        """The sum of some columns."""
        own = np.isin(self.counts.columns, columns) & (self.counts.times >= since)
        starts, bins = np.unique(self.counts.times[own], return_inverse=True)
        trials, successes = (np.bincount(bins, plane[own]) for plane in self.counts.values)
        earlier = np.where(starts < self.whole_since, self._earlier_width, 0)
        return Series(starts, np.maximum(self.ladder.widths(starts), earlier), trials, successes)


def copy_bins(guard: Guard, bins: Bins, rest: Callable[[], None]) -> list[Counts]:
    parts, batches = [], bins.grid.row_batches(_CELLS_PER_STEP)
    while True:
        with guard:
            if (rows := next(batches, None)) is None:
                return parts
            parts.append(bins.copy(rows))
        rest()
