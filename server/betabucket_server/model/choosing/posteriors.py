"""Lays out the α and β of one bucket's eligible arms, side by side, ready to be drawn from.

    α = the prior's α + w · successes        β = the prior's β + w · (trials − successes)

where w is the bucket's factor of decay. A `FittedPrior` gives its α and β, and a factor on w.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from betabucket_server.model.arrays.compiler import inlined, kernel, vector_kernel
from betabucket_server.model.arrays.decay import weight_at
from betabucket_server.model.arrays.extents import LENGTH, START, seek
from betabucket_server.model.arrays.index import row_of
from betabucket_server.model.arrays.types import Floats, Int32s, Ints
from betabucket_server.model.priors.fitted import A0, A1, ALPHA, B0, B1, BETA, WEIGHT, FittedPrior
from betabucket_server.model.state.counts.planes import WEIGHED_SUCCESSES, WEIGHED_TRIALS

UNLISTED = -1
_LOWEST, _IS_RUN = range(2)
_SHORT = 16  # cells


class Counts(NamedTuple):
    """The arrays of `CellCounts` and of its grid, and the bandit's age now, in half-lives."""

    slots: Int32s
    keys: Ints
    extents: Ints
    columns: Int32s
    values: Floats
    origins: Floats
    age: float


class Shortlist(NamedTuple):
    """The arms that a row may have. It is made once for all the rows that share it."""

    arms: Int32s
    terms: Floats  # [4, arms]: their rows of `FittedPrior.arm_terms`
    places: Int32s  # by arm number: its place in `arms`. UNLISTED between calls
    facts: Ints  # the lowest number in `arms`, and whether they count up from it, one by one


def shortlist_for(arms: int) -> Shortlist:
    places = np.full(arms, UNLISTED, np.int32)
    return Shortlist(np.empty(arms, np.int32), np.empty((4, arms)), places, np.zeros(2, np.int64))


@inlined
def fill_shortlist(shortlist: Shortlist, offered: Ints, prior: FittedPrior) -> int:
    """List each offered arm once, unless it is negative, and return how many."""
    arms, terms, places, facts = shortlist
    count, lowest, is_run = 0, len(places), True
    for arm in offered:
        if arm >= 0 and places[arm] == UNLISTED:
            places[arm], arms[count], lowest = count, arm, min(lowest, arm)
            is_run &= arm == arms[0] + count
            for term in range(4):
                terms[term, count] = prior.arm_terms[arm, term]
            count += 1
    facts[_LOWEST], facts[_IS_RUN] = lowest, is_run
    return count


@inlined
def clear_shortlist(shortlist: Shortlist, count: int) -> None:
    for i in range(count):
        shortlist.places[shortlist.arms[i]] = UNLISTED


@vector_kernel
def _are_listed(arms: Int32s, start: int, stop: int, shortlist: Shortlist, count: int) -> bool:
    """Whether some distinct, sorted arms are just the listed ones, in their order."""
    if stop - start != count or not count:
        return False
    if shortlist.facts[_IS_RUN]:  # Then the ends tell, and the rest need not be fetched.
        return bool(arms[start] == shortlist.arms[0] == arms[stop - 1] - count + 1)
    differences = 0
    for i in range(count):
        differences |= arms[uint64(start + i)] ^ shortlist.arms[i]
    return not differences


@vector_kernel
def _past_older(columns: Int32s, start: int, stop: int, lowest: int) -> int:
    """Skip the cells of arms older than any listed. After much turnover the rest are at the end."""
    span = _SHORT
    while span < stop - start and columns[stop - span] > lowest:
        span *= 4
    return seek(columns, max(start, stop - span), stop, lowest)


@vector_kernel
def _visit(
    columns: Int32s, start: int, stop: int, shortlist: Shortlist, search: bool, step: int
) -> tuple[uint64, int]:
    """Return a cell of the extent and its arm's place in the list, or a negative for no match."""
    if not search:
        cell = uint64(start + step)
        return cell, shortlist.places[np.uint32(columns[cell])]
    found = seek(columns, start, stop, shortlist.arms[step])
    matches = found < stop and columns[found] == shortlist.arms[step]
    return uint64(found), step if matches else UNLISTED


@vector_kernel
def write_posteriors(
    alphas: Floats,
    betas: Floats,
    bucket: int,
    shortlist: Shortlist,
    prior: FittedPrior,
    counts: Counts,
) -> None:
    """Write the bucket's posterior for each listed arm. There are `len(alphas)` of those."""
    slots, keys, extents, columns, values, origins, age = counts
    count, terms, row = len(alphas), shortlist.terms, row_of(slots, keys, bucket)
    start = stop = 0
    weight = 1.0
    if row >= 0:
        start, stop = extents[row, START], extents[row, START] + extents[row, LENGTH]
        weight = weight_at(age, min(origins[row], age))
    trials, successes = values[WEIGHED_TRIALS], values[WEIGHED_SUCCESSES]
    fitted = 0 <= row < len(prior.bucket_lifts)

    # A well-used bucket has just the listed arms, in their order.
    if _are_listed(columns, start, stop, shortlist, count):
        if not fitted:
            for i in range(count):
                cell = uint64(start + i)
                alphas[i] = terms[A0, i] + terms[A1, i] + weight * successes[cell]
                betas[i] = terms[B0, i] + terms[B1, i] + weight * (trials[cell] - successes[cell])
            return
        first, unobserved = prior.starts[row], 0
        if _are_listed(prior.arms, first, prior.starts[row + 1], shortlist, count):
            for i in range(count):
                cell, own = uint64(start + i), uint64(first + i)
                unobserved |= prior.shapes[ALPHA, own] == 0
                worth = weight * prior.shapes[WEIGHT, own]
                alphas[i] = prior.shapes[ALPHA, own] + worth * successes[cell]
                betas[i] = prior.shapes[BETA, own] + worth * (trials[cell] - successes[cell])
            if not unobserved:
                return

    # Walk a short extent; search a long one for each listed arm, so that the list bounds the cost.
    if stop - start > _SHORT and shortlist.facts[_LOWEST] > 0:
        start = _past_older(columns, start, stop, shortlist.facts[_LOWEST])
    has_no_gaps = start < stop and columns[stop - 1] - columns[start] == stop - 1 - start
    search = stop - start > (count if has_no_gaps else 8 * count)
    steps = count if search else stop - start
    if not fitted:
        for i in range(count):
            alphas[i], betas[i] = terms[A0, i] + terms[A1, i], terms[B0, i] + terms[B1, i]
        for step in range(steps):
            cell, place = _visit(columns, start, stop, shortlist, search, step)
            if place >= 0:
                alphas[uint64(place)] += weight * successes[cell]
                betas[uint64(place)] += weight * (trials[cell] - successes[cell])
        return

    _write_unobserved_prior(alphas, betas, row, terms, prior)
    first, last = prior.starts[row], prior.starts[row + 1]
    own = uint64(first)  # As a rule the next cell of the bucket is also the next of the fit.
    for step in range(steps):
        cell, place = _visit(columns, start, stop, shortlist, search, step)
        if place >= 0:
            known = own < uint64(last) and prior.arms[own] == columns[cell]
            if not known:
                own = uint64(seek(prior.arms, first, last, columns[cell]))
                known = own < uint64(last) and prior.arms[own] == columns[cell]
            at, failures = uint64(place), trials[cell] - successes[cell]
            if known and prior.shapes[ALPHA, own] > 0:
                worth = weight * prior.shapes[WEIGHT, own]
                alphas[at] = prior.shapes[ALPHA, own] + worth * successes[cell]
                betas[at] = prior.shapes[BETA, own] + worth * failures
            else:
                alphas[at] += weight * successes[cell]
                betas[at] += weight * failures
        own += uint64(1)


@vector_kernel
def _write_unobserved_prior(
    alphas: Floats, betas: Floats, row: int, terms: Floats, prior: FittedPrior
) -> None:
    """α = (a0 + a1·lift) / w, β = (b0 + b1/lift) / w, w = 1 + a0·variance."""
    lift, variance = prior.bucket_lifts[row], prior.bucket_variances[row]
    drop = 1 / lift
    for i in range(len(alphas)):
        kept = 1 / (1 + terms[A0, i] * variance) if terms[A1, i] > 0 else 1.0
        alphas[i] = (terms[A0, i] + terms[A1, i] * lift) * kept
        betas[i] = (terms[B0, i] + terms[B1, i] * drop) * kept


@kernel
def shapes_of(
    buckets: Ints,
    lengths: Ints,
    arms: Ints,
    shortlist: Shortlist,
    prior: FittedPrior,
    counts: Counts,
) -> tuple[Floats, Floats]:
    """Return the α and β that selection would use, for a list of distinct arms in each bucket."""
    alphas, betas = np.empty(len(arms)), np.empty(len(arms))
    start = 0
    for i in range(len(buckets)):
        stop = start + fill_shortlist(shortlist, arms[start : start + lengths[i]], prior)
        cells = slice(start, stop)
        write_posteriors(alphas[cells], betas[cells], buckets[i], shortlist, prior, counts)
        clear_shortlist(shortlist, stop - start)
        start = stop
    return alphas, betas
