"""The counts of every (bucket, arm), and the tallies that compare explored with control.

Decay is lazy. Ages are counted in half-lives, and each bucket has an age of its own, its origin.
The WEIGHED planes hold Σ count · 2^(age of the count − origin). So reading a bucket takes one
factor for all its cells, and adding to it touches one cell.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.decay import weight_at, weights_at
from betabucket_server.model.arrays.extents import LENGTH, START
from betabucket_server.model.arrays.grid import Grid, Piece
from betabucket_server.model.arrays.roster import Roster
from betabucket_server.model.arrays.types import Flags, Floats, Ints, Records, grown
from betabucket_server.model.format.ids import GROUPS, NONE
from betabucket_server.model.state.ledger import Gains
from betabucket_server.model.state.revisions import Revisions, age_at

PLANES = 5
WEIGHED_TRIALS, WEIGHED_SUCCESSES, TRIALS, SUCCESSES, PENDING = range(PLANES)
WEIGHED = slice(WEIGHED_TRIALS, WEIGHED_SUCCESSES + 1)

# A bucket's tallies lie in the same grid, so that they wait for windows just as its cells do.
# Their key is TALLY_KEY + bucket, and their column TALLY_COLUMN + 2·GROUPS·period + tally.
TALLY_KEY = 2**32
TALLY_COLUMN = 2**24

_LONGEST_LEAD = 32  # half-lives between a bucket's origin and its newest evidence


class Credits(NamedTuple):
    """Amounts to add to cells, and the time from which each decays."""

    keys: Ints
    columns: Ints
    times: Floats
    trials: Floats
    successes: Floats

    def only(self, rows: Flags | Ints) -> "Credits":
        return Credits._make([column[rows] for column in self])


class CellCounts:
    """Every change is also made to the sums in the arms' table."""

    def __init__(self, grid: Grid, origins: Floats, arms: Roster, revisions: Revisions) -> None:
        self.grid, self.origins = grid, origins
        self._arms, self._revisions = arms, revisions

    def learn(self, credits: Credits, now: float, recorded: bool = False) -> None:
        rows, places = self._reserve(credits)
        extents, values, origins = self.grid.extents, self.grid.values, self.origins
        arms, revisions = self._arms.table, self._revisions.table
        _learn(extents, values, origins, rows, places, credits, arms, revisions, now, recorded)

    def add_pending(self, credits: Credits, sign: int) -> None:
        _, places = self._reserve(credits)
        _add_pending(self.grid.values, places, credits, self._arms.table, sign)

    def _reserve(self, credits: Credits) -> tuple[Ints, Ints]:
        rows, places = self.grid.reserve(credits.keys, credits.columns)
        self.origins = grown(self.origins, self.grid.index.count)
        return rows, places

    def copy_decayed(self, rows: Ints, age: float) -> Piece:
        """Copy rows of the grid, with their evidence as it weighs at `age`."""
        piece = self.grid.copy_rows(rows)
        piece.values[WEIGHED] *= np.repeat(weights_at(age, self.origins[rows]), piece.lengths)
        return piece

    def forget_buckets(self, buckets: Ints) -> Ints:
        """Erase buckets, tallies and all, and return the rows that their cells had."""
        rows, arms = self.grid.rows_of(buckets), self._arms.table
        lost = self.grid.copy_rows(rows)
        for name, plane in (("trials", TRIALS), ("successes", SUCCESSES), ("pending", PENDING)):
            left = arms[name] - np.bincount(lost.columns, lost.values[plane], len(arms))
            arms[name] = np.maximum(left, 0)
        arms["successes"] = np.minimum(arms["successes"], arms["trials"])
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
    times, trials, successes = np.empty((3, room))
    windowed = np.empty(room, np.bool_)
    count = exposed_count = 0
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
        for made in range(first, count):
            times[made], windowed[made] = decision.closes_at, revision.window > 0
            trials[made], successes[made] = gains.trials[i], gains.successes[i]
    credits = Credits(
        keys[:count], columns[:count], times[:count], trials[:count], successes[:count]
    )
    return credits, windowed[:count], exposed[:exposed_count]


@kernel
def _learn(
    extents: Ints,
    values: Floats,
    origins: Floats,
    rows: Ints,
    places: Ints,
    credits: Credits,
    arms: Records,
    revisions: Records,
    now: float,
    recorded: bool,
) -> None:
    for i in range(len(rows)):
        row, place = rows[i], places[i]
        age = age_at(revisions, min(credits.times[i], now))
        if age - origins[row] > _LONGEST_LEAD:
            factor = weight_at(age, origins[row])
            for cell in range(extents[row, START], extents[row, START] + extents[row, LENGTH]):
                values[WEIGHED_TRIALS, cell] *= factor
                values[WEIGHED_SUCCESSES, cell] *= factor
            origins[row] = age
        weight = weight_at(origins[row], age)
        trials, successes = credits.trials[i], credits.successes[i]
        _add(values, WEIGHED_TRIALS, place, weight * trials, weight * successes)
        _add(values, TRIALS, place, trials, successes)
        if credits.columns[i] < TALLY_COLUMN:
            arm = arms[credits.columns[i]]
            arm.trials += trials
            arm.successes = min(arm.successes + successes, arm.trials)
            if not recorded:
                arm.recent_trials += trials
                arm.recent_successes += successes


@inlined
def _add(values: Floats, plane: int, place: int, trials: float, successes: float) -> None:
    """Add to a plane of trials and the plane of successes after it. Rounding cannot cross them."""
    values[plane, place] = max(values[plane, place] + trials, 0.0)
    values[plane + 1, place] = min(values[plane + 1, place] + successes, values[plane, place])


@kernel
def _add_pending(values: Floats, places: Ints, credits: Credits, arms: Records, sign: int) -> None:
    for i in range(len(places)):
        values[PENDING, places[i]] += sign * credits.trials[i]
        if credits.columns[i] < TALLY_COLUMN:
            arms[credits.columns[i]].pending += sign * credits.trials[i]
