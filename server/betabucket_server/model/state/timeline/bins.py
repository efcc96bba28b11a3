"""Counts by time, in bins that are merged into wider ones as they age."""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.extents import LENGTH
from betabucket_server.model.arrays.grid import Grid, Layout
from betabucket_server.model.arrays.scatter import add_at
from betabucket_server.model.arrays.types import NO_INTS, Ints
from betabucket_server.model.pausing import give_way
from betabucket_server.model.state.counts.planes import TALLY_COLUMN
from betabucket_server.model.state.timeline.timed_counts import Counts, adjustments_of, joined

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
BIN_LAYOUT = Layout(2, 2)  # the `values` of `Counts`, and in the notes its `adjustments`

# Each width is a multiple of the one before. A bin keeps its width up to an age, which is halved
# as often as it takes for the counts to fit, down to the least.
_WIDTHS = np.array([MINUTE, 10 * MINUTE, HOUR, DAY, WEEK, 4 * WEEK, 52 * WEEK])
_MOST_AGES = np.array([4 * HOUR, 2 * DAY, 6 * WEEK, 160 * WEEK, 320 * WEEK, 640 * WEEK])
_LEAST_AGES = np.array([10 * MINUTE, HOUR, 2 * DAY, 2 * WEEK, 8 * WEEK, 52 * WEEK])
_MOST_HALVINGS = 7
_PACE = 10 * MINUTE  # how often bins are merged
_CELLS_PER_MERGE = 8192
_A_MONDAY = 4 * DAY


def floor_to(widths: Ints | int, times: Ints) -> Ints:
    """The starts of bins. A day begins at midnight UTC, and a week on Monday."""
    return np.maximum(times - (times - _A_MONDAY) % widths, 0)


class Ladder(NamedTuple):
    """How wide the bin of each time is, as of the `present`."""

    present: int
    halvings: int

    def steps(self) -> Ints:
        """The time before which bins have at least each width but the first."""
        ages = np.maximum(_MOST_AGES >> self.halvings, _LEAST_AGES)
        return floor_to(_WIDTHS[1:], self.present // _PACE * _PACE - ages)

    def widths(self, times: Ints) -> Ints:
        widths: Ints = _WIDTHS[np.searchsorted(-self.steps(), -times)]
        return widths

    def starts(self, times: Ints) -> Ints:
        return floor_to(self.widths(times), times)


class Bins:
    """A row's key is its bin's start × `stride` + its item, which is below 60 × `stride`."""

    def __init__(self, grid: Grid, ladder: Ladder, room: int, stride: int = 1) -> None:
        """Past `room` cells the bins widen, until there are about 130."""
        self.grid, self.ladder, self._room, self._stride = grid, ladder, room, stride
        self.merges = 0  # since it was loaded, for a reader to tell that counts have moved

    def add(self, counts: Counts) -> None:
        if (self.ladder.starts(counts.times) == counts.times).all():
            self._add(counts)
        else:
            self._merge(counts)
        while self.grid.size > self._room and self.ladder.halvings < _MOST_HALVINGS:
            self._widen(Ladder(self.ladder.present, self.ladder.halvings + 1))

    def take_back(self, owed: Counts, open_minute: int) -> Counts:
        """Take each amount out of its time's bin, and what that lacks out of the bins that follow.

        Returns what was taken. The rest came in the `open_minute`.
        """
        owed = owed.only(owed.times < open_minute)
        cells, owners = np.unique(np.stack([owed.items, owed.columns]), axis=1, return_inverse=True)
        (items, columns), owners, firsts = cells, owners.ravel(), self.ladder.starts(owed.times)
        minutes = np.arange(owed.times.min(initial=open_minute), open_minute + MINUTE, MINUTE)
        left, taken = np.zeros((2, len(items))), [owed.only(NO_INTS)]
        for start in np.unique(self.ladder.starts(minutes)).tolist():
            due = firsts == start
            np.add.at(left.T, owners[due], owed.values[:, due].T)
            if not len(some := np.flatnonzero(left.any(axis=0))):
                continue
            places = self.grid.find(start * self._stride + items[some], columns[some])
            some, places = some[places >= 0], places[places >= 0]
            held = self.grid.values[:, places]
            amounts = np.minimum(left[:, some], held.clip(0))
            left[:, some] -= amounts
            shares = np.divide(amounts[0], held[0], out=np.zeros(len(some)), where=held[0] > 0)
            adjustments = (self.grid.notes[places].T * shares).astype(np.float32)
            times = np.full(len(some), start)
            taken.append(Counts(times, items[some], columns[some], amounts, adjustments))
            self._add(taken[-1].negated())
        return joined(taken)

    def remove(self, counts: Counts) -> None:
        """Take counts out of the bins of their times, which lose their adjustments too."""
        keys = self._keys(counts)
        held = self.grid.find(keys, counts.columns) >= 0
        rows, places = self.grid.reserve(keys[held], counts.columns[held])
        values = self.grid.values
        for plane, amounts in zip(values, counts.values[:, held], strict=True):
            np.subtract.at(plane, places, amounts)
        values[0, places] = values[0, places].clip(0)
        values[1, places] = values[1, places].clip(0, values[0, places])
        piece = self.grid.copy_rows(rows := np.unique(rows))
        _, places = self.grid.reserve(piece.cell_keys(), piece.columns.astype(np.int64))
        self.grid.notes[places] = 0
        owners = np.repeat(rows, piece.lengths)
        self.grid.drop_rows(np.setdiff1d(rows, owners[piece.values[0] > 0]))
        self.merges += 1

    def advance(self, present: int) -> None:
        if present // _PACE > self.ladder.present // _PACE:
            self._widen(Ladder(present, self.ladder.halvings))

    def _widen(self, ladder: Ladder) -> None:
        """Merge the bins that are too narrow, a few of the wider ones at a time."""
        self.ladder, (rows, starts, items) = ladder, self.rows()
        narrow = ladder.starts(starts) != starts
        keys = ladder.starts(starts[narrow]) * self._stride + items[narrow]
        order = np.argsort(keys, kind="stable")
        rows, keys = rows[narrow][order], keys[order]
        shares = np.cumsum(self.grid.extents[rows, LENGTH]) // _CELLS_PER_MERGE
        cuts = np.unique(np.searchsorted(keys, keys[np.diff(shares, prepend=0) > 0]))
        for some in filter(len, np.split(rows, cuts)):
            give_way()
            self._merge(self.copy(some), moved=some)
            self.merges += 1

    def _merge(self, counts: Counts, moved: Ints = NO_INTS) -> None:
        """Put counts of several times in the bins that hold them, and drop the rows they had."""
        both = joined([self.copy(self.grid.rows_of(np.unique(self._keys(counts)))), counts])
        of_arms = both.only(both.columns < TALLY_COLUMN)
        keys, columns, adjustments = adjustments_of(of_arms._replace(items=self._keys(of_arms)))
        self.grid.drop_rows(moved)
        self._add(counts)
        _, places = self.grid.reserve(keys, columns)
        self.grid.notes[places] += adjustments.T

    def _keys(self, counts: Counts) -> Ints:
        return self.ladder.starts(counts.times) * self._stride + counts.items

    def _add(self, counts: Counts) -> None:
        _, places = self.grid.reserve(self._keys(counts), counts.columns)
        for plane in range(len(counts.values)):
            add_at(self.grid.values[plane], places, counts.values[plane])
            np.add.at(self.grid.notes[:, plane], places, counts.adjustments[plane])

    def rows(self) -> tuple[Ints, Ints, Ints]:
        """Every row, its bin's start and its item."""
        rows = np.flatnonzero(self.grid.index.keys >= 0)
        return rows, *self._split(self.grid.index.keys[rows])

    def copy(self, rows: Ints) -> Counts:
        piece = self.grid.copy_rows(rows)
        columns = piece.columns.astype(np.int64)
        return Counts(*self._split(piece.cell_keys()), columns, piece.values, piece.notes.T)

    def _split(self, keys: Ints) -> tuple[Ints, Ints]:
        minutes, items = np.divmod(keys, MINUTE * self._stride)
        return minutes * MINUTE, items
