"""A copy of a bandit's history, to be read with no lock."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.types import Floats, Ints
from betabucket_server.model.state.timeline.bins import Bins, Ladder
from betabucket_server.model.state.timeline.history import History
from betabucket_server.model.state.timeline.timed_counts import Counts, joined
from betabucket_server.service.journaling.guard import Guard

_CELLS_PER_STEP = 32_768


class Series(NamedTuple):
    """The bins that have something, oldest first."""

    starts: Ints
    widths: Ints
    trials: Floats
    successes: Floats


class Past:
    """The history by arm."""

    def __init__(self, guard: Guard, history: History, rest: Callable[[], None]) -> None:
        self.ladder, self.counts = copy_bins(
            guard, history, history.by_arm, history.open_minute, rest
        )
        self._whole_since, self._earlier_width = history.whole_since, history.earlier_width

    def series(self, *columns: int, since: float = 0) -> Series:
        """The sum of some columns."""
        own = self.counts.only(np.isin(self.counts.columns, columns) & (self.counts.times >= since))
        starts, bins = np.unique(own.times, return_inverse=True)
        trials, successes = (np.bincount(bins, plane).astype(np.float64) for plane in own.values)
        earlier = np.where(starts < self._whole_since, self._earlier_width, 0)
        return Series(starts, np.maximum(self.ladder.widths(starts), earlier), trials, successes)


def copy_bins(
    guard: Guard,
    history: History,
    bins: Bins,
    open_minute: Callable[[], Counts],
    rest: Callable[[], None],
) -> tuple[Ladder, Counts]:
    """Copy some of the history's `bins` and their open minute, with a rest between steps."""

    def moves() -> tuple[Ladder, int, int, int]:
        return bins.ladder, bins.merges, history.closings, history.start

    while True:
        with guard:
            before, parts = moves(), [open_minute()]
        batches = bins.grid.row_batches(_CELLS_PER_STEP)
        while True:
            with guard:
                # Counts that have moved, from the open minute or by a merge, could come twice.
                if moves() != before:
                    break
                if (rows := next(batches, None)) is not None:
                    parts.append(bins.copy(rows))
            if rows is None:
                return before[0], joined(parts)
            rest()
