"""Thompson sampling over a batch: stage the posteriors, draw, and take the highest draws allowed.

The cap is a leaky bucket. Being chosen puts an arm one decision in debt, and every decision pays
`max_arm_share` of each arm's debt off. An arm in debt by more than EVEN_DEBT is passed over while
another is not, so in n decisions it gets at most share·n + MOST_DEBT + 1.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays import Flags, Floats, Int32s, Ints, Records, vector_kernel
from betabucket_server.model.draws import BLOCK, LOWEST_RANK, Workspace, draw
from betabucket_server.model.fitted import FittedPrior
from betabucket_server.model.staging import Evidence, Shortlist, delist, enlist, stage

EVEN_DEBT = 3.0
MOST_DEBT = 8.0
DRAWS_PER_STEP = 131_072  # about half a millisecond: then other calls get their turn
_LONG_LIST = 48  # From here on, one sort beats a scan for each place.


class Lists(NamedTuple):
    """Arm numbers. Row i has `arms[bounds[i]:bounds[i + 1]]`; with no bounds, all share them."""

    arms: Ints
    bounds: Ints


class Rows(NamedTuple):
    """What is asked for each row."""

    offered: Lists
    excluded: Lists
    explored: Flags  # empty if all are
    floors: Ints  # the rank that a draw must pass; empty for none
    top: int


class Quotas(NamedTuple):
    arms: Records
    graduate_after: int  # 0 for none
    reserved: Ints  # by arm: exposures that the fold has yet to see
    share: float
    paid: Floats  # [1]: share times decisions so far
    owed: Floats  # by arm: its debt is this less `paid`


class Picks(NamedTuple):
    """Row i has `lengths[i]` of the `top` places that start at i·top."""

    lengths: Ints
    arms: Ints
    ranks: Ints
    over_cap: Flags


class Bench(NamedTuple):
    """The staged cells of some rows, end to end."""

    alphas: Floats
    betas: Floats
    ranks: Ints
    arms: Int32s
    ends: Ints


@vector_kernel
def _list_of(lists: Lists, row: int) -> Ints:
    return (
        lists.arms[lists.bounds[row] : lists.bounds[row + 1]] if len(lists.bounds) else lists.arms
    )


@vector_kernel
def pick_rows(
    first: int,
    grid_rows: Ints,
    rows: Rows,
    beliefs: tuple[FittedPrior, Evidence, float],
    quotas: Quotas,
    scratch: tuple[Shortlist, Bench, Workspace],
    picks: Picks,
) -> int:
    """Pick for one step's worth of rows, from `first`. Returns the row to go on from."""
    shortlist, bench, space = scratch
    shared = len(rows.offered.bounds) == 0 and len(rows.excluded.bounds) == 0
    plain = (
        rows.top == 1 and not len(rows.floors) and quotas.share == 1 and not quotas.graduate_after
    )
    count = enlist(shortlist, rows.offered.arms, rows.excluded.arms, beliefs[0]) if shared else 0
    row, drawn = first, 0
    while row < len(grid_rows) and drawn < DRAWS_PER_STEP:
        block_start, staged = row, 0
        while row < len(grid_rows) and row - block_start < BLOCK:
            if len(rows.explored) == 0 or rows.explored[row]:
                if not shared:
                    delist(shortlist, count)
                    offered, excluded = _list_of(rows.offered, row), _list_of(rows.excluded, row)
                    count = enlist(shortlist, offered, excluded, beliefs[0])
                stage(
                    (bench.alphas, bench.betas, staged), grid_rows[row], shortlist, count, beliefs
                )
                for i in range(count):
                    bench.arms[np.uint64(staged + i)] = shortlist.arms[i]
                staged += count
            bench.ends[row - block_start] = staged
            row += 1
            if staged + count > BLOCK:
                break

        draw(bench.alphas[:staged], bench.betas[:staged], bench.ranks[:staged], space)
        start = 0
        for each in range(block_start, row):
            stop = bench.ends[each - block_start]
            if plain and stop > start:
                picks.arms[each] = bench.arms[_highest(bench.ranks, start, stop)]
                picks.lengths[each] = 1
            elif stop > start:
                _pick(each, bench.ranks[start:stop], bench.arms[start:stop], rows, quotas, picks)
            start = stop
        drawn += staged + 8 * rows.top * (row - block_start)
    delist(shortlist, count)
    return row


@vector_kernel
def _highest(ranks: Ints, start: int, stop: int) -> int:
    """Two passes without branches beat one with them."""
    highest = LOWEST_RANK
    for i in range(stop - start):
        highest = max(highest, ranks[np.uint64(start + i)])
    place = 0
    for i in range(stop - start):
        place = max(place, i if ranks[np.uint64(start + i)] == highest else 0)
    return start + place


@vector_kernel
def _has_room(quotas: Quotas, arm: int) -> bool:
    if not quotas.graduate_after:
        return True
    return bool(quotas.arms[arm].exposures + quotas.reserved[arm] < quotas.graduate_after)


@vector_kernel
def _pick(row: int, ranks: Ints, arms: Int32s, rows: Rows, quotas: Quotas, picks: Picks) -> None:
    floor = rows.floors[row] if len(rows.floors) else LOWEST_RANK
    ordered = rows.top > _LONG_LIST
    if ordered:
        order = np.argsort(-ranks)
        ranks, arms = ranks[order], arms[order]
    for place in range(row * rows.top, (row + 1) * rows.top):
        best, highest = -1, floor
        most_owed = quotas.paid[0] + EVEN_DEBT if quotas.share < 1 else np.inf
        for i in range(len(ranks)):
            if (
                ranks[i] > highest
                and quotas.owed[arms[i]] <= most_owed
                and _has_room(quotas, arms[i])
            ):
                best, highest = i, ranks[i]
                if ordered:
                    break
        if best < 0:
            best, picks.over_cap[place] = _least_in_debt(ranks, arms, floor, quotas)
        if best < 0:
            return
        arm = arms[best]
        picks.arms[place], picks.ranks[place] = arm, ranks[best]
        picks.lengths[row] += 1
        ranks[best] = LOWEST_RANK
        quotas.reserved[arm] += quotas.graduate_after > 0
        if quotas.share < 1:
            quotas.owed[arm] = max(quotas.owed[arm], quotas.paid[0]) + 1
            quotas.paid[0] += quotas.share


@vector_kernel
def _least_in_debt(ranks: Ints, arms: Int32s, floor: int, quotas: Quotas) -> tuple[int, bool]:
    """Spread evenly when every arm is in debt. Says whether that breaks the cap."""
    best = -1
    for i in range(len(ranks)):
        eligible = ranks[i] > floor and _has_room(quotas, arms[i])
        if eligible and (best < 0 or quotas.owed[arms[i]] < quotas.owed[arms[best]]):
            best = i
    excess = 0.0 if best < 0 else quotas.owed[arms[best]] - quotas.paid[0] - MOST_DEBT
    if excess > 0:
        # Write it off, or these arms would be starved once there are enough others.
        for arm in arms:
            quotas.owed[arm] -= excess
    return best, excess > 0
