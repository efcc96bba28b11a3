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

UNLISTED, BARRED = -1, -2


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
    lowest: Ints  # [1]: the lowest number in `arms`


@inlined
def fill_shortlist(shortlist: Shortlist, offered: Ints, excluded: Ints, prior: FittedPrior) -> int:
    """List each offered arm once, unless it is negative or excluded, and return how many."""
    arms, terms, places, lowest = shortlist
    lowest[0] = len(places)
    for arm in excluded:
        if arm >= 0:
            places[arm] = BARRED
    count = 0
    for arm in offered:
        if arm >= 0 and places[arm] == UNLISTED:
            places[arm], arms[count], lowest[0] = count, arm, min(lowest[0], arm)
            for term in range(4):
                terms[term, count] = prior.arm_terms[arm, term]
            count += 1
    for arm in excluded:
        if arm >= 0:
            places[arm] = UNLISTED
    return count


@inlined
def clear_shortlist(shortlist: Shortlist, count: int) -> None:
    for i in range(count):
        shortlist.places[shortlist.arms[i]] = UNLISTED


@vector_kernel
def _visits(
    columns: Int32s, start: int, stop: int, shortlist: Shortlist, count: int
) -> tuple[int, bool, int]:
    """Walk a short extent; search a long one for each listed arm, so that the list bounds the cost.

    Returns where to start, past the arms older than any listed; whether to search; and the steps.
    """
    if stop - start > 16 and columns[start] < shortlist.lowest[0]:
        start = seek(columns, start, stop, shortlist.lowest[0])
    search = stop - start > 8 * count
    return start, search, count if search else stop - start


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

    # A well-used bucket has just the listed arms, in their order. Assume so, and check on the way.
    if stop - start == count and not fitted:
        differences = 0
        for i in range(count):
            cell = uint64(start + i)
            differences |= columns[cell] ^ shortlist.arms[i]
            alphas[i] = terms[A0, i] + terms[A1, i] + weight * successes[cell]
            betas[i] = terms[B0, i] + terms[B1, i] + weight * (trials[cell] - successes[cell])
        if not differences:
            return
    if stop - start == count and fitted and prior.starts[row + 1] - prior.starts[row] == count:
        differences, first = 0, prior.starts[row]
        for i in range(count):
            cell, own = uint64(start + i), uint64(first + i)
            differences |= columns[cell] ^ shortlist.arms[i] | prior.arms[own] ^ shortlist.arms[i]
            differences |= prior.shapes[ALPHA, own] == 0
            worth = weight * prior.shapes[WEIGHT, own]
            alphas[i] = prior.shapes[ALPHA, own] + worth * successes[cell]
            betas[i] = prior.shapes[BETA, own] + worth * (trials[cell] - successes[cell])
        if not differences:
            return

    start, search, steps = _visits(columns, start, stop, shortlist, count)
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
        stop = start + fill_shortlist(shortlist, arms[start : start + lengths[i]], arms[:0], prior)
        cells = slice(start, stop)
        write_posteriors(alphas[cells], betas[cells], buckets[i], shortlist, prior, counts)
        clear_shortlist(shortlist, stop - start)
        start = stop
    return alphas, betas
