"""Trials and successes over time, by arm and, for the busiest buckets, by cell.

A decision's outcome falls in the minute in which it was learned, and a recorded one at its own
time if it has one. An update does no work for this: the open minute is counted when it closes.
"""

import numpy as np

from betabucket_server.model.arrays.grid import Grid
from betabucket_server.model.arrays.roster import Roster
from betabucket_server.model.arrays.types import Flags, Ints
from betabucket_server.model.format.snapshots import SavedHistory, Snapshot
from betabucket_server.model.state.counts.cells import CellCounts
from betabucket_server.model.state.counts.discounts import RECENT
from betabucket_server.model.state.counts.planes import TALLY_COLUMN
from betabucket_server.model.state.counts.weighed_grid import Credits
from betabucket_server.model.state.timeline.bins import BIN_LAYOUT, MINUTE, Bins, Ladder
from betabucket_server.model.state.timeline.bucket_history import BucketHistory
from betabucket_server.model.state.timeline.timed_counts import Counts

# Columns beside the arms'. They are totals, and outlive the arms that are forgotten.
DECIDED = 2**24
RECORDED = DECIDED + 1
UPDATES = DECIDED + 2  # plus a `Status`, with the count in place of trials

_ROOM = 1_000_000  # cells of (bin, arm)


class History:
    def __init__(
        self, snapshot: Snapshot, arms: Roster, cells: CellCounts, status_counts: Ints
    ) -> None:
        core, self._arms, self._status_counts = snapshot.core, arms, status_counts
        self._discounts = cells.discounts
        self.start = core.history_start  # of the open minute
        self.closings = 0  # since it was loaded, for a reader to tell that counts have moved
        if (saved := core.history) is None:  # Version 0.1.0 kept one width, and no buckets.
            self.start = int(core.now.time) // MINUTE * MINUTE
            saved = SavedHistory(status_counts.copy(), self.start + MINUTE, core.history_width)
        self.whole_since, self.earlier_width = saved.whole_since, saved.earlier_width
        self._counted_statuses = saved.counted_statuses
        ladder = Ladder(self.start, saved.halvings)
        self.by_arm = Bins(snapshot.grid("history", BIN_LAYOUT), ladder, _ROOM)
        self.by_bucket = BucketHistory(snapshot, saved, cells, self.start)

    def save(self) -> SavedHistory:
        """A copy of all but the `grids`."""
        return SavedHistory(
            self._counted_statuses,
            self.whole_since,
            self.earlier_width,
            self.by_arm.ladder.halvings,
            self.by_bucket.bins.ladder.halvings,
            self.by_bucket.followed,
        )

    def grids(self) -> dict[str, Grid]:
        """By their names in a snapshot."""
        return {"history": self.by_arm.grid} | self.by_bucket.grids()

    def advance(self, now: float) -> None:
        if now < self.start + MINUTE:
            return
        self._close()
        ended, self.start = self.start, int(now) // MINUTE * MINUTE
        self.by_bucket.close(ended, self.start)
        self.by_arm.advance(self.start)

    def open_minute(self) -> Counts:
        """What `by_arm` has yet to be given."""
        arms = self._arms.table
        recent = np.stack([arms["recent_trials"], arms["recent_successes"]])
        shown = np.flatnonzero(recent.any(axis=0))
        updates = self._status_counts - self._counted_statuses
        columns = np.concatenate([shown, [DECIDED], UPDATES + np.arange(len(updates))])
        values = np.column_stack([recent[:, shown], recent.sum(axis=1), [updates, 0 * updates]])
        some = np.flatnonzero(values.any(axis=0))
        counts = Counts.plain(
            np.full(len(some), self.start), 0 * some, columns[some], values[:, some]
        )
        counts.adjustments[0] = -self._discounts.of_arms(counts.columns, RECENT)
        return counts

    def _close(self) -> None:
        closed = self.open_minute()
        self._arms.table["recent_trials"] = self._arms.table["recent_successes"] = 0
        self._discounts.by_arm[:, RECENT] = 0
        self._counted_statuses = self._status_counts.copy()
        self.closings += 1
        self.by_arm.add(closed)  # Last, since others may read while it merges.

    def record(self, credits: Credits, timed: bool) -> None:
        """Take in recorded outcomes, once the cells have."""
        counts = _counts_of(credits)
        self.by_bucket.record(counts, timed, self.start)
        if timed:
            by_arm = counts._replace(items=0 * counts.items)
            self.by_arm.add(by_arm)
            self.by_arm.add(by_arm._replace(columns=np.full(len(counts.times), RECORDED)))

    def unrecord(self, credits: Credits, counted: Flags, timed: Flags, recorded_at: float) -> None:
        """Take out recorded outcomes. Those no longer `counted` are left only in the totals."""
        counts = _counts_of(credits)
        self.by_bucket.unrecord(counts.only(counted), timed[counted], recorded_at)
        by_arm = counts._replace(items=0 * counts.items)
        self.by_arm.remove(by_arm.only(counted & timed))
        self.by_arm.remove(by_arm._replace(columns=np.full(len(timed), RECORDED)).only(timed))
        self.closings += 1

    def take_back(self, credits: Credits) -> None:
        """Move retractions, which the cells have just had, from the open minute to their own.

        Nothing says when a decision was learned, but it was not before its credit's time.
        """
        # A bin gives up its share of discounts along with its trials.
        self._discounts.add(credits.only(credits.times < self.start).negated(), spans=(RECENT,))
        owed = _counts_of(credits).negated()
        self.by_bucket.take_back(owed, self.start)
        owed = owed._replace(items=0 * owed.items).only(owed.columns < TALLY_COLUMN)
        taken = self.by_arm.take_back(owed, self.start)
        for field, amounts in zip(("recent_trials", "recent_successes"), taken.values, strict=True):
            np.add.at(self._arms.table[field], taken.columns, amounts)
        self.closings += 1
        totals = np.full(len(taken.times), DECIDED)
        self.by_arm.add(Counts.plain(taken.times, taken.items, totals, -taken.values))

    def forget_arms(self, numbers: Ints) -> None:
        self._close()
        for grid in self.grids().values():
            grid.drop_columns(numbers)


def _counts_of(credits: Credits) -> Counts:
    values = np.stack([credits.trials, credits.successes])
    return Counts.plain(credits.times.astype(np.int64), credits.keys, credits.columns, values)
