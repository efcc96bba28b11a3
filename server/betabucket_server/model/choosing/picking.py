"""Thompson sampling over a batch: lay out the posteriors, draw, and take the highest draws allowed.

The cap is a leaky bucket. Being chosen puts an arm one decision in debt, and every decision pays
`max_arm_share` of each arm's debt off. An arm in debt by more than EVEN_DEBT is passed over while
another is not, so in n decisions it gets at most share·n + MOST_DEBT + 1.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import vector_kernel
from betabucket_server.model.arrays.types import NO_CODES, Codes, Floats, Int32s, Ints, Records
from betabucket_server.model.choosing.draws import BLOCK, LOWEST_RANK, Workspace, draw
from betabucket_server.model.choosing.ordering import highest, move_highest_last
from betabucket_server.model.choosing.posteriors import (
    UNLISTED,
    Counts,
    Shortlist,
    clear_shortlist,
    fill_shortlist,
    write_posteriors,
)
from betabucket_server.model.choosing.probability.contests import KEPT_PER_STEP, Contests
from betabucket_server.model.choosing.probability.debts import EVEN_DEBT, REMEMBERED
from betabucket_server.model.choosing.value.worth import Worths, apply_worths
from betabucket_server.model.format.ids import GROUPS
from betabucket_server.model.priors.features.predicting import Beliefs, stage
from betabucket_server.model.priors.fitted import FittedPrior

MOST_DEBT = 8.0
DRAWS_PER_STEP = 131_072  # about half a millisecond: then other calls get their turn
_COST_OF_A_WORTH = 8  # in draws


class Lists(NamedTuple):
    """Arm numbers. Row i has `arms[bounds[i]:bounds[i + 1]]`; with no bounds, all share them."""

    arms: Ints
    bounds: Ints


class Rows(NamedTuple):
    """What is asked for each row."""

    buckets: Ints
    offered: Lists
    excluded: Lists
    tallies: Ints  # GROUPS or more in the control group; empty if there is none
    floors: Ints  # the rank that a draw must pass; empty for none
    top: int
    codes: Codes = NO_CODES  # of the contexts, under `Features`


class Quotas(NamedTuple):
    """What can keep the highest draw from being chosen: graduation, and the cap."""

    arms: Records
    graduate_after: int  # 0 for none
    reserved: Ints  # by arm: exposures that the fold has yet to see
    share: float
    paid: Floats  # [1]: share times decisions so far
    owed: Floats  # by arm: its debt is this less `paid`
    charges: Records  # a ring of the latest
    charged: Ints  # [1]: how many there have been


class Candidates(NamedTuple):
    """Scratch space for the eligible arms of some rows, end to end."""

    alphas: Floats
    betas: Floats
    ranks: Ints  # of their draws
    arms: Int32s
    ends: Ints  # by row


class Scratch(NamedTuple):
    shortlist: Shortlist
    candidates: Candidates
    space: Workspace


def scratch_for(arms: int, space: Workspace) -> Scratch:
    """Make room to choose among so many arms."""
    places, lowest, cells = np.full(arms, UNLISTED, np.int32), np.zeros(1, np.int64), arms + BLOCK
    shortlist = Shortlist(np.empty(arms, np.int32), np.empty((4, arms)), places, lowest)
    alphas, betas = np.empty(cells), np.empty(cells)
    ranks, ends = np.empty(cells, np.int64), np.empty(BLOCK, np.int64)
    candidates = Candidates(alphas, betas, ranks, np.empty(cells, np.int32), ends)
    return Scratch(shortlist, candidates, space)


# The rows of a table of picks, which starts at zero. Row i of a batch has the `top` columns from
# i·top, and LISTED, in its first column, says how many of them are filled.
LISTED, ARM, RANK, OVER_CAP = range(4)


def given(arms: Ints) -> Ints:
    """The table of picks for rows whose arms the caller chose."""
    picks = np.zeros((4, len(arms)), np.int64)
    picks[LISTED], picks[ARM] = 1, arms
    return picks


@vector_kernel
def _span(lists: Lists, row: int) -> slice:
    if len(lists.bounds):
        return slice(lists.bounds[row], lists.bounds[row + 1])
    return slice(0, len(lists.arms))


@vector_kernel
def pick_rows(
    first: int,
    rows: Rows,
    prior: FittedPrior,
    counts: Counts,
    beliefs: Beliefs | None,
    worths: Worths,
    quotas: Quotas,
    scratch: Scratch,
    picks: Ints,
    kept: Contests,
) -> int:
    """Pick for one step's worth of rows, from `first`. Returns the row to go on from.

    The posteriors come from `prior` and `counts`, or under `Features` from `beliefs`. They are left
    in `kept`, if that has any room.
    """
    shortlist, candidates, space = scratch
    alphas, betas, ranks = candidates.alphas, candidates.betas, candidates.ranks
    shared = len(rows.offered.bounds) == 0 and len(rows.excluded.bounds) == 0
    limited = len(rows.floors) > 0 or quotas.share < 1 or quotas.graduate_after > 0
    plain, keeps = shared and rows.top == 1 and not limited, len(kept.bounds) > 0
    count = fill_shortlist(shortlist, rows.offered.arms, rows.excluded.arms, prior) if shared else 0
    row, drawn = first, 0
    cost = 1 if beliefs is None else 1 + len(beliefs.terms)  # of a posterior and its draw
    cost += _COST_OF_A_WORTH if len(worths.of_arms) else 0
    while row < len(rows.buckets) and drawn < DRAWS_PER_STEP:
        if keeps and kept.bounds[row - first] + 8 * (row - first) >= KEPT_PER_STEP:
            break
        block_start, filled = row, 0
        while row < len(rows.buckets) and row - block_start < BLOCK:
            if len(rows.tallies) == 0 or rows.tallies[row] < GROUPS:
                if not shared:
                    clear_shortlist(shortlist, count)
                    offered = rows.offered.arms[_span(rows.offered, row)]
                    excluded = rows.excluded.arms[_span(rows.excluded, row)]
                    count = fill_shortlist(shortlist, offered, excluded, prior)
                cells = slice(filled, filled + count)
                if beliefs is None:
                    bucket = rows.buckets[row]
                    write_posteriors(alphas[cells], betas[cells], bucket, shortlist, prior, counts)
                else:
                    stage(alphas[cells], betas[cells], rows.codes[row], shortlist.arms, beliefs)
                if len(worths.of_arms):
                    listed = shortlist.arms[:count]
                    apply_worths(alphas[cells], betas[cells], rows.buckets[row], listed, worths)
                for i in range(0 if plain and not keeps else count):
                    candidates.arms[np.uint64(filled + i)] = shortlist.arms[i]
                filled += count
            candidates.ends[row - block_start] = filled
            row += 1
            if filled + count > BLOCK:
                break

        draw(alphas[:filled], betas[:filled], ranks[:filled], space)
        start = 0
        for each in range(block_start, row):
            stop = candidates.ends[each - block_start]
            if keeps:
                _keep(kept, each - first, candidates, start, stop, quotas)
            if plain and stop > start:
                best = shortlist.arms[highest(ranks, start, stop) - start]
                picks[LISTED, each], picks[ARM, each] = 1, best
            elif stop > start:
                _pick(each, ranks[start:stop], candidates.arms[start:stop], rows, quotas, picks)
            start = stop
        drawn += cost * filled + 8 * rows.top * (row - block_start)
    clear_shortlist(shortlist, count)
    return row


@vector_kernel
def _is_spent(arm: int, quotas: Quotas) -> bool:
    return bool(quotas.arms[arm].exposures + quotas.reserved[arm] >= quotas.graduate_after)


@vector_kernel
def _keep(
    kept: Contests, row: int, candidates: Candidates, start: int, stop: int, quotas: Quotas
) -> None:
    end = kept.bounds[row]
    for i in range(start, stop):
        if not (quotas.graduate_after and _is_spent(candidates.arms[i], quotas)):
            kept.alphas[end], kept.betas[end] = candidates.alphas[i], candidates.betas[i]
            kept.arms[end], end = candidates.arms[i], end + 1
    kept.bounds[row + 1] = end


@vector_kernel
def _pick(row: int, ranks: Ints, arms: Int32s, rows: Rows, quotas: Quotas, picks: Ints) -> None:
    """Fill a row's places. The draws in `ranks[unsorted:left]` are sorted, and were in debt."""
    floor = rows.floors[row] if len(rows.floors) else LOWEST_RANK
    if quotas.graduate_after:
        for i in range(len(ranks)):
            if _is_spent(arms[i], quotas):
                ranks[i] = LOWEST_RANK
    unsorted = left = len(ranks)
    for place in range(row * rows.top, (row + 1) * rows.top):
        most_owed = quotas.paid[0] + EVEN_DEBT if quotas.share < 1 else np.inf
        best = left - 1
        while best >= 0:
            if best < unsorted:
                move_highest_last(ranks, arms, unsorted)
                unsorted -= 1
            if ranks[best] <= floor or quotas.owed[arms[best]] <= most_owed:
                break
            best -= 1
        if best < 0 or ranks[best] <= floor:
            best, picks[OVER_CAP, place] = _least_in_debt(arms, best + 1, left, quotas)
        if best == left:
            return
        arm = arms[best]
        picks[ARM, place], picks[RANK, place] = arm, ranks[best]
        picks[LISTED, row * rows.top] += 1
        left -= 1
        for i in range(best, left):
            ranks[i], arms[i] = ranks[i + 1], arms[i + 1]
        quotas.reserved[arm] += quotas.graduate_after > 0
        if quotas.share < 1:
            charge = quotas.charges[quotas.charged[0] % REMEMBERED]
            charge.arm, charge.owed, charge.paid = arm, quotas.owed[arm], quotas.paid[0]
            quotas.charged[0] += 1
            quotas.owed[arm] = max(quotas.owed[arm], quotas.paid[0]) + 1
            quotas.paid[0] += quotas.share


@vector_kernel
def _least_in_debt(arms: Int32s, start: int, stop: int, quotas: Quotas) -> tuple[int, bool]:
    """Spread evenly when every arm is in debt. Says whether that breaks the cap."""
    best = start
    for i in range(start, stop):
        if quotas.owed[arms[i]] <= quotas.owed[arms[best]]:
            best = i
    excess = quotas.owed[arms[best]] - quotas.paid[0] - MOST_DEBT if start < stop else 0.0
    if excess > 0:
        # Write it off, or these arms would be starved once there are enough others.
        for i in range(start, stop):
            quotas.owed[arms[i]] -= excess
    # Between one write-off and the next, the debts dip by less than a decision.
    return best, start < stop and excess > -1
