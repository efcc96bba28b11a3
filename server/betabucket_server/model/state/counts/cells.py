"""The counts of every (bucket, arm), and the tallies that compare explored with control."""

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.roster import Roster
from betabucket_server.model.arrays.types import Flags, Floats, Ints, Records
from betabucket_server.model.format.decisions import GROUPS, NONE
from betabucket_server.model.format.snapshots import Snapshot
from betabucket_server.model.pausing import give_way
from betabucket_server.model.state.counts.discounts import Discounts
from betabucket_server.model.state.counts.periods import Source
from betabucket_server.model.state.counts.planes import (
    LAYOUT,
    PENDING,
    SUCCESSES,
    TALLY_COLUMN,
    TALLY_KEY,
    TRIALS,
)
from betabucket_server.model.state.counts.weighed_grid import Credits, WeighedGrid
from betabucket_server.model.state.decisions.ledger_bits import Gains
from betabucket_server.model.state.revisions import Revisions

_RECENT_ARMS = 128


class CellCounts(WeighedGrid):
    """Every change is also made to the sums in the arms' table, and to `pooled`.

    That takes all buckets as one, and so sees a move of the base rate that thin ones cannot.
    """

    def __init__(self, snapshot: Snapshot, arms: Roster, revisions: Revisions) -> None:
        core, self._arms = snapshot.core, arms
        super().__init__(snapshot.grid("cells", LAYOUT), core.origins, revisions)
        self.pooled = WeighedGrid(snapshot.grid("pooled", LAYOUT), core.pooled_origins, revisions)
        self.discounts = Discounts(snapshot)
        if not self.pooled.grid.size and len(tried := np.flatnonzero(arms.table["trials"])):
            # It was stored by a release that did not pool.
            sums, times = arms.table[tried], np.full(len(tried), core.now.time)
            counts = sums["trials"].copy(), sums["successes"].copy(), np.zeros(len(tried))
            credits = Credits(0 * tried, tried, times, *counts)
            self.pooled.learn(credits, core.now.time, Source.UNTIMED_HISTORY)

    def learn(self, credits: Credits, now: float, source: Source = Source.DECISIONS) -> Ints:
        places = super().learn(credits, now, source)
        self.discounts.add(credits)
        by_arm = _add_to_arms(credits, self._arms.table, source is Source.DECISIONS)
        self.pooled.learn(by_arm, now, source)
        return places

    def unlearn(self, credits: Credits, aged_by: Revisions) -> None:
        super().unlearn(credits, aged_by)
        by_arm = _add_to_arms(credits.negated(), self._arms.table, False)
        self.pooled.unlearn(by_arm.negated(), aged_by)

    def add_pending(self, credits: Credits) -> None:
        _, places = self._reserve(credits)
        _add_pending(self.grid.values, places, credits, self._arms.table, +1)

    def learn_pending(self, credits: Credits, now: float) -> None:
        """No pause comes between the two changes, so a reader finds each trial exactly once."""
        places = super().learn(credits, now)
        _add_pending(self.grid.values, places, credits, self._arms.table, -1)
        self.discounts.add(credits)
        self.pooled.learn(_add_to_arms(credits, self._arms.table, True), now)

    def forget_arms(self, arms: Ints) -> None:
        self.grid.drop_columns(arms, give_way)
        self.pooled.grid.drop_columns(arms)
        self.discounts.forget_arms(arms)

    def forget_buckets(self, buckets: Ints) -> Ints:
        """Erase buckets, tallies and all, and return the rows that their cells had."""
        rows, arms = self.grid.rows_of(buckets), self._arms.table
        lost, failures = self.grid.copy_rows(rows), arms["trials"] - arms["successes"]
        for name, plane in (("trials", TRIALS), ("successes", SUCCESSES), ("pending", PENDING)):
            left = arms[name] - np.bincount(lost.columns, lost.values[plane], len(arms))
            arms[name] = np.maximum(left, 0)
        arms["successes"] = np.minimum(arms["successes"], arms["trials"])
        self.discounts.forget_buckets(buckets, failures, arms["trials"] - arms["successes"])
        self.grid.drop_rows(self.grid.rows_of(keys_of(buckets)))
        return rows


def keys_of(buckets: Ints) -> Ints:
    """The keys of the buckets' cells and of their tallies."""
    return np.concatenate([buckets, buckets + TALLY_KEY])


@kernel
def credit(
    decisions: Records, gains: Gains, arms: Records, revisions: Records, now: float
) -> tuple[Credits, Flags, Ints]:
    """Count the arms' exposures, and turn the rest of the gains into credits.

    Also returns which credits have a window, and the arms that were exposed.
    """
    room = 2 * len(decisions)
    keys, columns, exposed = np.empty((3, room), np.int64)
    times, trials, successes, fractions, discounts = np.empty((5, room))
    windowed = np.empty(room, np.bool_)
    count, exposed_count, any_discount = 0, 0, False
    for i in range(len(decisions)):
        decision = decisions[i]
        if decision.arm != NONE and gains.exposures[i]:
            arm = arms[decision.arm]
            arm.exposures += int(gains.exposures[i])
            arm.first_shown_at = min(arm.first_shown_at, decision.time)
            exposed[exposed_count] = decision.arm
            exposed_count += 1
        if gains.trials[i] == 0 and gains.successes[i] == 0:
            continue
        first, revision = count, revisions[decision.revision]
        if decision.arm != NONE:
            keys[count], columns[count] = decision.bucket, decision.arm
            count += 1
            if gains.successes[i] > 0:
                arm = arms[decision.arm]
                arm.first_rewarded_at = min(arm.first_rewarded_at, now)
        if decision.tally != NONE:
            keys[count] = TALLY_KEY + decision.bucket
            columns[count] = TALLY_COLUMN + 2 * GROUPS * revision.period + decision.tally
            count += 1
        # Only the ids of a list's arms have a place, and they are in no tally.
        discount = 0.0
        if decision.place and decision.weight != 1:
            discount = (1.0 - decision.weight) * (gains.trials[i] - gains.successes[i])
            any_discount = True
        for made in range(first, count):
            times[made], windowed[made] = decision.closes_at, revision.window > 0
            trials[made], successes[made] = gains.trials[i], gains.successes[i]
            fractions[made], discounts[made] = gains.fractions[i], discount
    some = slice(count)
    credits = Credits(
        keys[some],
        columns[some],
        times[some],
        trials[some],
        successes[some],
        fractions[some],
        discounts[: count if any_discount else 0],
    )
    return credits, windowed[some], exposed[:exposed_count]


@kernel
def _add_to_arms(credits: Credits, arms: Records, decided: bool) -> Credits:
    """Returns the credits of arms, as those of one bucket. Neighbours of one time are summed."""
    room = len(credits.keys)
    keys, columns = np.zeros((2, room), np.int64)
    times, trials, successes, fractions = np.zeros((4, room))
    discounts = np.zeros(len(credits.discounts))
    recent = np.full(_RECENT_ARMS, -1)  # where each arm's sum may be, by its low bits
    count = 0
    for i in range(room):
        column = credits.columns[i]
        if column >= TALLY_COLUMN:
            continue
        arm, slot = arms[column], column % _RECENT_ARMS
        arm.trials += credits.trials[i]
        arm.successes = min(max(arm.successes + credits.successes[i], 0.0), arm.trials)
        if decided:
            arm.recent_trials += credits.trials[i]
            arm.recent_successes += credits.successes[i]
        last = recent[slot]
        if last < 0 or columns[last] != column or times[last] != credits.times[i]:
            recent[slot], columns[count], times[count] = count, column, credits.times[i]
            count += 1
        place = recent[slot]
        trials[place] += credits.trials[i]
        successes[place] += credits.successes[i]
        fractions[place] += credits.fractions[i]
        if len(discounts):
            discounts[place] += credits.discounts[i]
    some = slice(count)
    return Credits(
        keys[some],
        columns[some],
        times[some],
        trials[some],
        successes[some],
        fractions[some],
        discounts[some],
    )


@kernel
def _add_pending(values: Floats, places: Ints, credits: Credits, arms: Records, sign: int) -> None:
    for i in range(len(places)):
        values[PENDING, places[i]] += sign * credits.trials[i]
        if credits.columns[i] < TALLY_COLUMN:
            arms[credits.columns[i]].pending += sign * credits.trials[i]
