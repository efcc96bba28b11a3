"""Each cell's and tally's counts by time, for as many of the busiest buckets as there is room for.

What a minute gained is the difference between the cells and a copy made when the last one closed.
"""

import math

import numpy as np

from betabucket_server.model.arrays.extents import LENGTH
from betabucket_server.model.arrays.grid import Grid
from betabucket_server.model.arrays.scatter import add_at
from betabucket_server.model.arrays.types import NO_INTS, Flags, Ints, distinct
from betabucket_server.model.format.snapshots import Followed, SavedHistory, Snapshot
from betabucket_server.model.state.counts.cells import CellCounts, keys_of
from betabucket_server.model.state.counts.discounts import discounts_in
from betabucket_server.model.state.counts.planes import SUCCESSES, TALLY_KEY, TRIALS
from betabucket_server.model.state.timeline.bins import BIN_LAYOUT, MINUTE, Bins, Ladder
from betabucket_server.model.state.timeline.timed_counts import Counts

CELLS_FOLLOWED = 10_000
PLANES = [TRIALS, SUCCESSES]  # of the cells: those that it keeps

_ROOM = 500_000  # cells of (bin, bucket, arm)
_STRIDE = 2**28
_CELLS_SURVEYED = 131_072  # in a minute, in search of busier buckets
_INCUMBENCY = 2  # A bucket's history is given up only for one that is so many times as busy.


class BucketHistory:
    def __init__(
        self, snapshot: Snapshot, saved: SavedHistory, cells: CellCounts, start: int
    ) -> None:
        self._cells = cells
        self.followed = saved.followed  # None while every bucket has been, from its first outcome
        self._counted = snapshot.grid("history-counted", len(PLANES))
        ladder = Ladder(start, saved.bucket_halvings)
        self.bins = Bins(snapshot.grid("history-buckets", BIN_LAYOUT), ladder, _ROOM, _STRIDE)
        if snapshot.core.history is None:  # What the cells have so far is of no known time.
            if cells.grid.size > CELLS_FOLLOWED:
                self.followed = Followed(NO_INTS, NO_INTS)
            self._catch_up(self.chosen(start).buckets, start)

    def grids(self) -> dict[str, Grid]:
        return {"history-counted": self._counted, "history-buckets": self.bins.grid}

    @property
    def follows_all(self) -> bool:
        return self.followed is None and self._cells.grid.size <= CELLS_FOLLOWED

    def chosen(self, start: int) -> Followed:
        """The buckets that are followed in the minute from `start`."""
        if self.followed is not None:
            return self.followed
        if self._cells.grid.size > CELLS_FOLLOWED:
            buckets = self._busiest(NO_INTS, self._surveyed(start))
        else:
            keys = self._cells.grid.index.keys
            buckets = np.unique(keys[keys >= 0] % TALLY_KEY)
        return Followed(buckets, 0 * buckets)

    def gains(self, buckets: Ints, start: int) -> Counts:
        """What the buckets have gained in the open minute."""
        piece = self._cells.grid.copy_rows(self._cells.grid.rows_of(keys_of(buckets)))
        keys, columns, values = (
            piece.cell_keys(),
            piece.columns.astype(np.int64),
            piece.values[PLANES],
        )
        places = self._counted.find(keys, columns)
        values[:, places >= 0] -= self._counted.values[:, places[places >= 0]]
        some = np.flatnonzero(values.any(axis=0))
        counts = Counts.plain(np.full(len(some), start), keys[some], columns[some], values[:, some])
        if (recent := self._cells.discounts.recent).size:
            counts.adjustments[0] = -discounts_in(recent, counts.items, counts.columns)
        return counts

    def close(self, ended: int, begun: int) -> None:
        """Count the minute that began at `ended`."""
        self._notice_overflow(ended)
        gains = self._catch_up(self.chosen(ended).buckets, ended)
        self._cells.discounts.close_minute()
        self.bins.add(gains)
        self.bins.advance(begun)
        if self.followed is not None:
            busiest = self._busiest(self.followed.buckets, self._surveyed(begun))
            self._follow(self.followed, busiest, begun)

    def record(self, counts: Counts, timed: bool, start: int) -> None:
        """Keep recorded outcomes out of the open minute, and put them at their times if `timed`."""
        self._notice_overflow(start)
        if self.followed is not None:
            counts = counts.only(np.isin(counts.items, self.followed.buckets))
        self._count(counts)
        if timed:
            self.bins.add(counts)
        if self.followed is not None and self._counted.size > CELLS_FOLLOWED:
            self._follow(self.followed, self._busiest(self.followed.buckets, NO_INTS), start)

    def unrecord(self, counts: Counts, timed: Flags, recorded_at: float) -> None:
        """The reverse of `record`. A bucket that has been followed only since has no such bins."""
        followed = np.ones(len(timed), np.bool_)
        if self.followed is not None:
            buckets, since = self.followed.buckets, self.followed.since
            followed = np.isin(counts.items, buckets)
            timed = timed & np.isin(counts.items, buckets[since <= recorded_at])
        self._count(counts.only(followed).negated())
        self.bins.remove(counts.only(timed))

    def take_back(self, owed: Counts, start: int) -> None:
        """Have closed bins bear a loss of the cells, in place of the minute from `start`."""
        self._count(self.bins.take_back(owed, start).negated())

    def forget_buckets(self, buckets: Ints) -> None:
        self._counted.drop_rows(self._counted.rows_of(keys_of(buckets)))
        rows, _, keys = self.bins.rows()
        self.bins.grid.drop_rows(rows[np.isin(keys % TALLY_KEY, buckets)])
        if self.followed is not None:
            kept = ~np.isin(self.followed.buckets, buckets)
            self.followed = Followed(self.followed.buckets[kept], self.followed.since[kept])

    def _catch_up(self, buckets: Ints, start: int) -> Counts:
        gains = self.gains(buckets, start)
        self._count(gains)
        return gains

    def _count(self, counts: Counts) -> None:
        _, places = self._counted.reserve(counts.items, counts.columns)
        for plane, amounts in enumerate(counts.values):
            add_at(self._counted.values[plane], places, amounts)

    def _notice_overflow(self, start: int) -> None:
        if self.followed is None and self._cells.grid.size > CELLS_FOLLOWED:
            keys, chosen = self._counted.index.keys, self.chosen(start)
            self.forget_buckets(np.setdiff1d(keys[keys >= 0] % TALLY_KEY, chosen.buckets))
            self.followed = chosen

    def _follow(self, before: Followed, buckets: Ints, since: int) -> None:
        if len(dropped := np.setdiff1d(before.buckets, buckets)):
            self.forget_buckets(dropped)
        new, times = ~np.isin(buckets, before.buckets), np.full(len(buckets), since)
        times[~new] = before.since[np.searchsorted(before.buckets, buckets[~new])]
        self._catch_up(buckets[new], since)
        self.followed = Followed(buckets, times)

    def _surveyed(self, time: int) -> Ints:
        """A share of the buckets, and another in the next minute."""
        grid = self._cells.grid
        shares = math.ceil(max(grid.size, 1) / _CELLS_SURVEYED)
        keys = grid.index.keys[time // MINUTE % shares :: shares]
        return keys[keys >= 0] % TALLY_KEY

    def _busiest(self, followed: Ints, others: Ints) -> Ints:
        """As many as fit, in order of their numbers."""
        grid, buckets = self._cells.grid, distinct(np.concatenate([followed, others]))
        rows = grid.rows_of(keys_of(buckets))
        owners = np.searchsorted(buckets, grid.index.keys[rows] % TALLY_KEY)
        sizes = np.bincount(owners, grid.extents[rows, LENGTH], len(buckets))
        fitting = sizes[owners] <= CELLS_FOLLOWED
        piece = grid.copy_rows(rows[fitting])
        cell_owners = np.repeat(owners[fitting], piece.lengths)
        traffic = np.bincount(cell_owners, piece.values[TRIALS], len(buckets))
        order = np.argsort(
            -traffic * np.where(np.isin(buckets, followed), _INCUMBENCY, 1), kind="stable"
        )
        order = order[(sizes[order] > 0) & (sizes[order] <= CELLS_FOLLOWED)]
        return np.sort(buckets[order[np.cumsum(sizes[order]) <= CELLS_FOLLOWED]])
