"""Lays out the α and β of one bucket's eligible arms, side by side, ready to be drawn from."""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays import Floats, Int32s, Ints, inlined, kernel, vector_kernel
from betabucket_server.model.cells import WEIGHED_SUCCESSES, WEIGHED_TRIALS
from betabucket_server.model.fitted import FittedPrior
from betabucket_server.model.grid import LENGTH, START, seek

UNLISTED, BARRED = -1, -2


class Evidence(NamedTuple):
    """The arrays of `Cells`."""

    runs: Ints
    columns: Int32s
    values: Floats
    origins: Floats


class Shortlist(NamedTuple):
    """The arms that a row may have. It is made once for all the rows that share it."""

    arms: Int32s
    terms: Floats  # [4, arms] of their priors
    places: Int32s  # by arm number: its place in `arms`. UNLISTED between calls


@inlined
def enlist(shortlist: Shortlist, offered: Ints, excluded: Ints, prior: FittedPrior) -> int:
    """List each offered arm once, unless it is negative or excluded, and return how many."""
    arms, terms, places = shortlist
    for arm in excluded:
        if arm >= 0:
            places[arm] = BARRED
    count = 0
    for arm in offered:
        if arm >= 0 and places[arm] == UNLISTED:
            places[arm], arms[count] = count, arm
            for term in range(4):
                terms[term, count] = prior.arm_terms[arm, term]
            count += 1
    for arm in excluded:
        if arm >= 0:
            places[arm] = UNLISTED
    return count


@inlined
def delist(shortlist: Shortlist, count: int) -> None:
    for i in range(count):
        shortlist.places[shortlist.arms[i]] = UNLISTED


@vector_kernel
def _is_whole_list(columns: Int32s, start: int, stop: int, arms: Int32s, count: int) -> bool:
    """Whether a run has just the listed arms, in their order, as a well-used bucket's does."""
    if stop - start != count:
        return False
    differences = 0
    for i in range(count):
        differences |= columns[np.uint64(start + i)] ^ arms[i]
    return differences == 0


@vector_kernel
def _visits(start: int, stop: int, count: int) -> tuple[bool, int]:
    """Walk a short run; search a long one for each listed arm, so that the list bounds the cost."""
    search = stop - start > 8 * count
    return search, count if search else stop - start


@vector_kernel
def _visit(
    columns: Int32s, start: int, stop: int, shortlist: Shortlist, search: bool, step: int
) -> tuple[int, int]:
    """Return a cell of the run and its arm's place in the list, which is negative for no match."""
    if not search:
        return start + step, shortlist.places[np.uint32(columns[np.uint64(start + step)])]
    cell = seek(columns, start, stop, shortlist.arms[step])
    return cell, step if cell < stop and columns[cell] == shortlist.arms[step] else UNLISTED


@vector_kernel
def stage(
    shapes: tuple[Floats, Floats, int],
    row: int,
    shortlist: Shortlist,
    count: int,
    beliefs: tuple[FittedPrior, Evidence, float],
) -> None:
    """Write the posteriors of the bucket that has this row of the grid, or -1 for none.

    `shapes` is (alphas, betas, where to start), and `beliefs` ends with the bandit's age.
    """
    alphas, betas, offset = shapes
    prior, evidence, age = beliefs
    at = np.uint64(offset)

    fitted = 0 <= row < len(prior.bucket_lifts)
    lift = prior.bucket_lifts[row] if fitted else 1.0
    terms, drop = shortlist.terms, 1 / lift
    for i in range(count):
        alphas[at + np.uint64(i)] = terms[0, i] + terms[1, i] * lift
    for i in range(count):
        betas[at + np.uint64(i)] = terms[2, i] + terms[3, i] * drop
    if fitted:
        variance = prior.bucket_variances[row]
        for i in range(count):
            kept = 1 / (1 + terms[0, i] * variance) if terms[1, i] > 0 else 1.0
            alphas[at + np.uint64(i)] *= kept
            betas[at + np.uint64(i)] *= kept
        start, stop = prior.starts[row], prior.starts[row + 1]
        search, steps = _visits(start, stop, count)
        for step in range(steps):
            cell, place = _visit(prior.arms, start, stop, shortlist, search, step)
            if place >= 0 and prior.shapes[np.uint64(cell), 0] > 0:
                alphas[at + np.uint64(place)] = prior.shapes[np.uint64(cell), 0]
                betas[at + np.uint64(place)] = prior.shapes[np.uint64(cell), 1]
    if row < 0:
        return

    runs, columns, values, origins = evidence
    start = runs[row, START]
    stop = start + runs[row, LENGTH]
    weight = 1.0 if origins[row] >= age else np.exp2(origins[row] - age)
    if _is_whole_list(columns, start, stop, shortlist.arms, count):
        for i in range(count):
            _add_cell(alphas, betas, at + np.uint64(i), values, np.uint64(start + i), weight)
        return
    search, steps = _visits(start, stop, count)
    for step in range(steps):
        cell, place = _visit(columns, start, stop, shortlist, search, step)
        if place >= 0:
            _add_cell(alphas, betas, at + np.uint64(place), values, np.uint64(cell), weight)


@vector_kernel
def _add_cell(
    alphas: Floats, betas: Floats, at: np.uint64, values: Floats, cell: np.uint64, weight: float
) -> None:
    trials, successes = values[WEIGHED_TRIALS, cell], values[WEIGHED_SUCCESSES, cell]
    alphas[at] += weight * successes
    betas[at] += weight * (trials - successes)


@kernel
def shapes_of(
    rows: Ints,
    lengths: Ints,
    arms: Ints,
    shortlist: Shortlist,
    beliefs: tuple[FittedPrior, Evidence, float],
) -> tuple[Floats, Floats]:
    """Return the α and β that selection would use, for a list of distinct arms in each row."""
    alphas, betas = np.empty(len(arms)), np.empty(len(arms))
    start = 0
    for i in range(len(rows)):
        count = enlist(shortlist, arms[start : start + lengths[i]], arms[:0], beliefs[0])
        stage((alphas, betas, start), rows[i], shortlist, count, beliefs)
        delist(shortlist, count)
        start += count
    return alphas, betas
