"""Thompson sampling over a batch: stage the posteriors, draw, and take the highest draws allowed.

The cap is a leaky bucket. Being chosen puts an arm one decision in debt, and every decision pays
`max_arm_share` of each arm's debt off. An arm in debt by more than EVEN_DEBT is passed over while
another is not, so in n decisions it gets at most share·n + MOST_DEBT + 1.
"""

from typing import Any, NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import vector_kernel
from betabucket_server.model.arrays.types import Floats, Int32s, Ints, Records
from betabucket_server.model.choosing.draws import BLOCK, LOWEST_RANK, Workspace, draw
from betabucket_server.model.choosing.ordering import highest, move_highest_last
from betabucket_server.model.choosing.posteriors import Shortlist, delist, enlist, stage
from betabucket_server.model.format.ids import GROUPS
from betabucket_server.model.priors.fitted import FittedPrior

EVEN_DEBT = 3.0
MOST_DEBT = 8.0
DRAWS_PER_STEP = 131_072  # about half a millisecond: then other calls get their turn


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


class Quotas(NamedTuple):
    arms: Records
    graduate_after: int  # 0 for none
    reserved: Ints  # by arm: exposures that the fold has yet to see
    share: float
    paid: Floats  # [1]: share times decisions so far
    owed: Floats  # by arm: its debt is this less `paid`


class Bench(NamedTuple):
    """The staged cells of some rows, end to end."""

    shapes: Floats  # [2, cells]
    ranks: Ints
    arms: Int32s
    ends: Ints


# The rows of a table of picks, which starts at zero. Row i of a batch has the `top` columns from
# i·top, and LISTED, in its first column, says how many of them are filled.
LISTED, ARM, RANK, OVER_CAP = range(4)


@vector_kernel
def _span(lists: Lists, row: int) -> slice:
    if len(lists.bounds):
        return slice(lists.bounds[row], lists.bounds[row + 1])
    return slice(0, len(lists.arms))


@vector_kernel
def pick_rows(first: int, asked: Any, known: Any, limits: Any, scratch: Any, picks: Ints) -> int:
    """Pick for one step's worth of rows, from `first`. Returns the row to go on from.

    The structures come as plain tuples, whose types numba checks in half the time.
    """
    rows = Rows(asked[0], Lists(*asked[1]), Lists(*asked[2]), asked[3], asked[4], asked[5])
    beliefs, quotas = (FittedPrior(*known[0]), known[1], known[2]), Quotas(*limits)
    shortlist, bench, space = Shortlist(*scratch[0]), Bench(*scratch[1]), Workspace(*scratch[2])
    alphas, betas, ranks = bench.shapes[0], bench.shapes[1], bench.ranks
    shared = len(rows.offered.bounds) == 0 and len(rows.excluded.bounds) == 0
    limited = len(rows.floors) > 0 or quotas.share < 1 or quotas.graduate_after > 0
    plain = shared and rows.top == 1 and not limited
    count = enlist(shortlist, rows.offered.arms, rows.excluded.arms, beliefs[0]) if shared else 0
    row, drawn = first, 0
    while row < len(rows.buckets) and drawn < DRAWS_PER_STEP:
        block_start, staged = row, 0
        while row < len(rows.buckets) and row - block_start < BLOCK:
            if len(rows.tallies) == 0 or rows.tallies[row] < GROUPS:
                if not shared:
                    delist(shortlist, count)
                    offered = rows.offered.arms[_span(rows.offered, row)]
                    excluded = rows.excluded.arms[_span(rows.excluded, row)]
                    count = enlist(shortlist, offered, excluded, beliefs[0])
                cells = slice(staged, staged + count)
                stage(alphas[cells], betas[cells], rows.buckets[row], shortlist, beliefs)
                for i in range(0 if plain else count):
                    bench.arms[np.uint64(staged + i)] = shortlist.arms[i]
                staged += count
            bench.ends[row - block_start] = staged
            row += 1
            if staged + count > BLOCK:
                break

        draw(alphas[:staged], betas[:staged], ranks[:staged], space)
        start = 0
        for each in range(block_start, row):
            stop = bench.ends[each - block_start]
            if plain and stop > start:
                best = shortlist.arms[highest(ranks, start, stop) - start]
                picks[LISTED, each], picks[ARM, each] = 1, best
            elif stop > start:
                _pick(each, ranks[start:stop], bench.arms[start:stop], rows, quotas, picks)
            start = stop
        drawn += staged + 8 * rows.top * (row - block_start)
    delist(shortlist, count)
    return row


@vector_kernel
def _pick(row: int, ranks: Ints, arms: Int32s, rows: Rows, quotas: Quotas, picks: Ints) -> None:
    """Fill a row's places. The draws in `ranks[unsorted:left]` are sorted, and were in debt."""
    floor = rows.floors[row] if len(rows.floors) else LOWEST_RANK
    if quotas.graduate_after:
        for i in range(len(ranks)):
            if quotas.arms[arms[i]].exposures + quotas.reserved[arms[i]] >= quotas.graduate_after:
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
