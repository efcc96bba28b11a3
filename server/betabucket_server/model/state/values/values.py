"""The way of a value: through its decision's total, perhaps a window, and into the sums."""

import math

import numpy as np

from betabucket_server.model.arrays.grid import Grid
from betabucket_server.model.arrays.types import NO_INTS, Bytes, Codes, Flags, Floats, Ints, Records
from betabucket_server.model.format import events
from betabucket_server.model.format.decisions import GROUPS, NONE
from betabucket_server.model.format.snapshots import Moment, SavedValues, Snapshot
from betabucket_server.model.pausing import give_way
from betabucket_server.model.state.counts.cells import keys_of
from betabucket_server.model.state.counts.planes import TALLY_COLUMN, TALLY_KEY
from betabucket_server.model.state.features.feature_state import FeatureState
from betabucket_server.model.state.revisions import Revisions
from betabucket_server.model.state.timeline.bins import Bins, Ladder
from betabucket_server.model.state.timeline.bucket_history import BucketHistory
from betabucket_server.model.state.timeline.timed_counts import Counts
from betabucket_server.model.state.values import sums, totals
from betabucket_server.model.state.values.by_feature import FEATURE_KEY, class_keys
from betabucket_server.model.state.values.sums import (
    AMOUNTS,
    POOLED,
    Earnings,
    ValueSums,
    add_to,
    joined,
)
from betabucket_server.model.state.values.totals import Changes, DecisionTotals, Reports

_HISTORY_ROOM = 500_000  # cells of (bin, key, column)
_STRIDE = 2**28


class ValueBins(Bins):
    """Amounts by time. They need no adjustments, so bins merge by addition."""

    def _merge(self, counts: Counts, moved: Ints = NO_INTS) -> None:
        self.grid.drop_rows(moved)
        self._add(counts)

    def _add(self, counts: Counts) -> None:
        _, places = self.grid.reserve(self._keys(counts), counts.columns)
        add_to(self.grid.values, places, counts.values)


class Values:
    """It is empty, and no snapshot has a part of it, until the first value comes."""

    def __init__(
        self,
        snapshot: Snapshot,
        revisions: Revisions,
        history: BucketHistory,
        features: FeatureState | None,
    ) -> None:
        saved = snapshot.core.values or SavedValues()
        self.in_use = snapshot.core.values is not None
        self._revisions, self._history, self._features = revisions, history, features
        self.totals = DecisionTotals(snapshot.grid("values-totals", totals.LAYOUT))
        self.sums = ValueSums(snapshot.grid("values-sums", sums.PLANES))
        ladder = Ladder(saved.present, saved.halvings)
        self.bins = ValueBins(snapshot.grid("values-bins", AMOUNTS), ladder, _HISTORY_ROOM, _STRIDE)
        self._waiting = {
            closes_at: snapshot.grid(f"values-waiting-{i}", AMOUNTS)
            for i, closes_at in enumerate(saved.waiting)
        }

    def save(self) -> SavedValues | None:
        """A copy of all but the `grids`."""
        return SavedValues(*self.bins.ladder, list(self._waiting)) if self.in_use else None

    def grids(self) -> dict[str, Grid]:
        """By their names in a snapshot."""
        grids = {"totals": self.totals.grid, "sums": self.sums.grid, "bins": self.bins.grid}
        grids |= {f"waiting-{i}": grid for i, grid in enumerate(self._waiting.values())}
        return {f"values-{name}": grid for name, grid in grids.items() if self.in_use}

    def report(
        self,
        decisions: Records,
        codes: Codes,
        event: events.Reported,
        earlier_rewards: Floats,
        statuses: Bytes,
        now: Moment,
    ) -> None:
        """Take an update that the ledger has judged. A new total changes its row's status."""
        self._begin(now)
        given, totals_at, occurred_at = np.full((3, len(decisions)), np.nan)
        if event.values is not None:  # With none, a total's reward may still have risen.
            (given, totals_at), occurred_at = event.values, event.occurred_at
        reports = Reports(event.rewards, given, totals_at, occurred_at, earlier_rewards, statuses)
        changes = self.totals.report(decisions, reports, self._revisions.for_rewards, now.time)
        self._credit(decisions, codes, changes, now.time)

    def retract(self, decisions: Records, codes: Codes, now: float) -> None:
        """Take back the totals of the scheduled decisions that have a tag. It can be repeated."""
        if self.totals.grid.size:
            self._credit(decisions, codes, self.totals.erase(decisions), now)

    def record(
        self,
        event: events.Recorded,
        rows: Flags,
        times: Floats,
        now: Moment,
        undone: Revisions | None = None,
    ) -> None:
        """Add some rows' values, aged from their `times`; or take back what `undone` aged."""
        if event.values is None:
            return
        self._begin(now)
        rewards, values, squares = event.values
        each = np.minimum(rewards, 1)  # A row of several rewards is taken to have whole ones.
        sign = 1 if undone is None else -1
        amounts = sign * np.array([rewards, values, rewards * each, values * each, squares])
        booked_at = 0 * times if event.occurred_at is None else times * (event.occurred_at > 0)
        earnings = Earnings(event.buckets, event.arms, amounts, times, booked_at)
        rows = rows & (rewards > 0)
        parts = [earnings.only(rows)]
        if self._features is not None and event.codes is not None:
            layout = self._features.sets.layout_at(event.revision)
            parts.append(parts[0].under(class_keys(layout, event.codes[rows])))
        self._learn(joined(parts), now.time, undone)

    def _begin(self, now: Moment) -> None:
        self.in_use = True
        now.require_version(2)

    def _credit(self, decisions: Records, codes: Codes, changes: Changes, now: float) -> None:
        if not len(changes.rows):
            return
        for revision in np.unique(decisions["revision"][changes.rows]).tolist():
            own = decisions["revision"][changes.rows] == revision
            rows, terms = changes.rows[own], self._revisions.table[revision]
            buckets, arms, tallies, times = (
                decisions[name][rows] for name in ("bucket", "arm", "tally", "closes_at")
            )
            every = Earnings(
                buckets,
                arms.astype(np.int64),
                changes.amounts[:, own],
                times,
                changes.booked_at[own],
            )
            columns = TALLY_COLUMN + 2 * GROUPS * terms["period"] + tallies
            of_tallies = every._replace(keys=TALLY_KEY + buckets, columns=columns)
            parts = [every.only(arms != NONE), of_tallies.only(tallies != NONE)]
            if self._features is not None:
                keys = class_keys(
                    self._features.sets.layout_at(revision), codes[rows[arms != NONE]]
                )
                parts.append(parts[0].under(keys))
            earnings = joined(parts)
            self._learn(self._hold(earnings, now) if terms["window"] else earnings, now)

    def _hold(self, earnings: Earnings, now: float) -> Earnings:
        """Keep those whose windows are open, and return the rest.

        Until a slice is released its changes wait too, or a refund could get ahead of its order.
        """
        held = (earnings.times > now) | np.isin(earnings.times, list(self._waiting))
        for closes_at in np.unique(earnings.times[held]).tolist():
            own = earnings.only(earnings.times == closes_at)
            grid = self._waiting.setdefault(closes_at, Grid(AMOUNTS))
            _, places = grid.reserve(own.keys, own.columns, give_way)
            add_to(grid.values, places, own.amounts)
        return earnings.only(~held)

    def _learn(self, earnings: Earnings, now: float, aged_by: Revisions | None = None) -> None:
        if not len(earnings.keys):
            return
        of_arms = earnings.only(earnings.keys < TALLY_KEY)
        both = joined([earnings, of_arms._replace(keys=np.full(len(of_arms.keys), POOLED))])
        ages = (aged_by or self._revisions).ages(np.minimum(both.times, now))
        self.sums.add(both.keys, both.columns, both.amounts, ages, self._revisions.age(now))

        kept = (both.booked_at > 0) & (both.keys < FEATURE_KEY)
        if (followed := self._history.followed) is not None:
            kept &= (both.keys == POOLED) | np.isin(both.keys % TALLY_KEY, followed.buckets)
        keys, columns, amounts, _, booked_at = both.only(kept)
        self.bins.advance(int(now))
        self.bins.add(Counts.plain(booked_at.astype(np.int64), keys, columns, amounts))

    def next_close(self) -> float:
        return min(self._waiting, default=math.inf)

    def settle(self, now: float) -> None:
        """Learn the first slice of values if its window has closed, and drop expired totals."""
        if (closes_at := self.next_close()) <= now:
            for piece in self._waiting.pop(closes_at).pieces():
                times, columns = np.full(len(piece.columns), closes_at), piece.columns
                earnings = piece.cell_keys(), columns.astype(np.int64), piece.values, times, times
                self._learn(Earnings(*earnings), now)
        if self.totals.grid.size:
            self.totals.expire(now)

    def forget_arms(self, arms: Ints) -> None:
        """Erase their sums. Their ids must be void from now on, as their totals stay behind."""
        if self.in_use:
            self.sums.forget_arms(arms)
            for grid in (self.bins.grid, *self._waiting.values()):
                grid.drop_columns(arms, give_way)

    def forget_buckets(self, buckets: Ints, now: float) -> None:
        if self.in_use:
            self.sums.forget_buckets(buckets, self._revisions.age(now))
            for grid in self._waiting.values():
                grid.drop_rows(grid.rows_of(keys_of(buckets)))
            rows, _, keys = self.bins.rows()
            self.bins.grid.drop_rows(rows[np.isin(keys, keys_of(buckets))])
