"""Thompson sampling over a batch: lay out the posteriors, draw, and fill each row's places."""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import vector_kernel
from betabucket_server.model.arrays.types import NO_CODES, Codes, Floats, Int32s, Ints
from betabucket_server.model.choosing.draws import BLOCK, LOWEST_RANK, Workspace, draw
from betabucket_server.model.choosing.picks import fill_places
from betabucket_server.model.choosing.posteriors import (
    UNLISTED,
    Counts,
    Shortlist,
    clear_shortlist,
    fill_shortlist,
    shortlist_for,
    write_posteriors,
)
from betabucket_server.model.choosing.probability.contests import KEPT_PER_STEP, Contests
from betabucket_server.model.choosing.quotas import Quotas, is_spent
from betabucket_server.model.choosing.value.worth import Worths, apply_worths
from betabucket_server.model.format.decisions import GROUPS, NONE
from betabucket_server.model.priors.features.predicting import Beliefs, stage
from betabucket_server.model.priors.fitted import FittedPrior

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
    cells = arms + BLOCK
    alphas, betas = np.empty(cells), np.empty(cells)
    ranks, ends = np.empty(cells, np.int64), np.empty(BLOCK, np.int64)
    candidates = Candidates(alphas, betas, ranks, np.empty(cells, np.int32), ends)
    return Scratch(shortlist_for(arms), candidates, space)


@vector_kernel
def _span(lists: Lists, row: int) -> slice:
    if len(lists.bounds):
        return slice(lists.bounds[row], lists.bounds[row + 1])
    return slice(0, len(lists.arms))


@vector_kernel
def pick_rows(
    first: int,
    picks: Ints,
    beliefs: Beliefs | None,
    rows: Rows,
    prior: FittedPrior,
    counts: Counts,
    worths: Worths,
    quotas: Quotas,
    kept: Contests,
    shortlist: Shortlist,
    candidates: Candidates,
    space: Workspace,
) -> int:
    """Pick for one step's worth of rows, from `first`. Returns the row to go on from.

    The posteriors come from `prior` and `counts`, or under `Features` from `beliefs`. They are left
    in `kept`, if that has any room.

    Pass `rows` and all after it as plain tuples. On every call numba reads the name of each field
    of a named one, which for these would take a third of a single select.
    """
    rows, prior, counts = Rows(*rows), FittedPrior(*prior), Counts(*counts)
    worths, quotas, kept = Worths(*worths), Quotas(*quotas), Contests(*kept)
    shortlist, candidates, space = Shortlist(*shortlist), Candidates(*candidates), Workspace(*space)

    alphas, betas, ranks = candidates.alphas, candidates.betas, candidates.ranks
    shared, keeps = len(rows.offered.bounds) == 0, len(kept.bounds) > 0
    count = fill_shortlist(shortlist, rows.offered.arms, prior) if shared else 0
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
                    count = fill_shortlist(shortlist, offered, prior)
                cells = slice(filled, filled + count)
                if beliefs is None:
                    bucket = rows.buckets[row]
                    write_posteriors(alphas[cells], betas[cells], bucket, shortlist, prior, counts)
                else:
                    stage(alphas[cells], betas[cells], rows.codes[row], shortlist.arms, beliefs)
                if len(worths.of_arms):
                    listed = shortlist.arms[:count]
                    apply_worths(alphas[cells], betas[cells], rows.buckets[row], listed, worths)
                excluded = rows.excluded.arms[_span(rows.excluded, row)]
                _write_arms(candidates.arms[cells], shortlist, excluded)
                filled += count
            candidates.ends[row - block_start] = filled
            row += 1
            if filled + count > BLOCK:
                break

        draw(alphas[:filled], betas[:filled], ranks[:filled], space)
        start = 0
        for each in range(block_start, row):
            stop = candidates.ends[each - block_start]
            own_ranks, arms = ranks[start:stop], candidates.arms[start:stop]
            if len(rows.excluded.arms) or quotas.graduate_after:
                _strike_out(own_ranks, arms, quotas)
            if keeps:
                _keep(kept, each - first, candidates, start, stop)
            if stop > start:
                floor = rows.floors[each] if len(rows.floors) else LOWEST_RANK
                fill_places(picks, each, rows.top, own_ranks, arms, floor, quotas)
            start = stop
        drawn += cost * filled + 8 * rows.top * (row - block_start)
    clear_shortlist(shortlist, count)
    return row


@vector_kernel
def _write_arms(arms: Int32s, shortlist: Shortlist, excluded: Ints) -> None:
    """An excluded arm is drawn for too, as NONE: a shortlist for each row would cost more."""
    for i in range(len(arms)):
        arms[i] = shortlist.arms[i]
    for arm in excluded:
        if arm >= 0 and shortlist.places[arm] != UNLISTED:
            arms[shortlist.places[arm]] = NONE


@vector_kernel
def _strike_out(ranks: Ints, arms: Int32s, quotas: Quotas) -> None:
    """Give the lowest rank to the arms that are excluded or spent."""
    for i in range(len(arms) if quotas.graduate_after else 0):
        if arms[i] != NONE and is_spent(arms[i], quotas):
            arms[i] = NONE
    for i in range(len(arms)):
        ranks[i] = LOWEST_RANK if arms[i] == NONE else ranks[i]


@vector_kernel
def _keep(kept: Contests, row: int, candidates: Candidates, start: int, stop: int) -> None:
    end = kept.bounds[row]
    for i in range(start, stop):
        if candidates.arms[i] != NONE:
            kept.alphas[end], kept.betas[end] = candidates.alphas[i], candidates.betas[i]
            kept.arms[end], end = candidates.arms[i], end + 1
    kept.bounds[row + 1] = end
