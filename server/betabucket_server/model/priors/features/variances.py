"""Estimates how large each term's effects are, which is what switches a term on or off.

Evidence (precision λ, pull η) about an effect with the prior N(0, τ) has the marginal likelihood
exp(τη² / 2(1 + τλ)) / √(1 + τλ). It is multiplied over a term's cells, for each τ of a grid.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Floats, Int32s
from betabucket_server.model.priors.features.pool import NONE
from betabucket_server.model.priors.features.rows import first_cell
from betabucket_server.model.priors.features.tables import (
    BY_ARM,
    BY_TAG,
    FIRST_TAG,
    JOINT,
    KINDS,
    LANES,
    PRECISION,
    PULL,
    ROOT,
    SHARED,
    Effects,
)

GRID = np.concatenate([[0.0], 2.0 ** np.arange(-10, 5)])
POINTS = len(GRID)
BASE_VARIANCE = 9.0
WEIGHED_CELLS = 16_384  # of one term, at about which its rows are sampled
REFIT_BLOCKS = 65_536  # the work of one refit; the terms left over wait for the next
FADED = 0.8


class Hyperpriors(NamedTuple):
    """Distributions over GRID, for each of the three sorts of effect."""

    likelihoods: Floats  # [terms, 3, POINTS], the highest of each being 1
    assumed: Floats  # [KINDS, 3, POINTS]: before any evidence
    learned: Floats  # the same, given all the terms of the kind


def assumed_priors(knobs: Floats) -> Floats:
    """A chance of being 0, and otherwise log-normal."""
    priors = np.empty((KINDS, 3, POINTS))
    for kind in range(KINDS):
        chance, median = knobs[6], knobs[7]
        if kind == ROOT:
            chance, median = 1.0, knobs[8]
        if kind in (4, 5):
            chance, median = knobs[16], knobs[17]
        if kind >= JOINT:
            chance, median = knobs[9], knobs[10]
        slab = np.exp(-0.5 * (np.log(GRID[1:] / median) / knobs[11]) ** 2)
        priors[kind] = np.concatenate([[1 - chance], chance * slab / slab.sum()])
    return priors.astype(np.float32).astype(np.float64)


# The rows of a table of running totals, by τ. The log-likelihood is FIT − log(SPREAD) / 2.
FIT, SPREAD, SUM_PRECISION, SUM_PULL = range(4)


@inlined
def _take_logs(totals: Floats) -> None:
    for point in range(POINTS):
        totals[FIT, point] -= 0.5 * np.log(totals[SPREAD, point])
        totals[SPREAD, point] = 1.0


@inlined
def _count(totals: Floats, precision: float, pull: float) -> None:
    for point in range(totals.shape[1]):
        spread = 1 + GRID[point] * precision
        kept = 1 / spread
        totals[FIT, point] += 0.5 * GRID[point] * pull * pull * kept
        totals[SPREAD, point] *= spread
        totals[SUM_PRECISION, point] += precision * kept
        totals[SUM_PULL, point] += pull * kept
    if totals[SPREAD, POINTS - 1] > 1e150:
        _take_logs(totals)


@inlined
def _weigh(effects: Effects, term: int, totals: Floats) -> None:
    """Find the log-likelihood of each variance, for each sort of effect."""
    about, clock, cells = effects.terms[term], effects.clock[0], effects.cells
    # Decayed evidence is less noisy than its precision says, by Σ weight² / Σ weight.
    weight = about.weight * min(max(clock.mass / max(clock.square_mass, 1e-300), 1.0), 2.0)
    for effect in range(3):
        for point in range(POINTS):
            totals[effect, FIT, point], totals[effect, SPREAD, point] = 0.0, 1.0
    by_arm, shared = totals[BY_ARM], about.variances[SHARED]
    # With too many cells, take the rows that have had the most traffic, and a sample of the rest.
    stride = about.trials / max(WEIGHED_CELLS / LANES * about.rows / max(about.blocks, 1), 1.0)
    credit, place = stride, about.first_row
    while place != NONE:
        row = effects.rows[place]
        place = row.next
        credit += row.trials
        if credit < stride and about.blocks * LANES > WEIGHED_CELLS:
            continue
        credit = 0.0
        _count(totals[SHARED], weight * row.precision, weight * row.pull)
        for point in range(POINTS):
            by_arm[SUM_PRECISION, point] = weight * row.retired_precision
            by_arm[SUM_PULL, point] = weight * row.retired_pull
        block = row.first_block
        while block != NONE:
            into = totals[BY_ARM if first_cell(effects, block) < FIRST_TAG else BY_TAG]
            for lane in range(LANES):
                if cells[block, PRECISION, lane] > 0:
                    _count(
                        into,
                        weight * cells[block, PRECISION, lane],
                        weight * cells[block, PULL, lane],
                    )
            block = effects.next_blocks[block]
        for point in range(POINTS):  # The shared effect is integrated out.
            spread = 1 + shared * by_arm[SUM_PRECISION, point]
            by_arm[FIT, point] += 0.5 * shared * by_arm[SUM_PULL, point] ** 2 / spread
            by_arm[SPREAD, point] *= spread
    for effect in range(3):
        _take_logs(totals[effect])


@inlined
def _settle(effects: Effects, term: int) -> None:
    """Carry the term's decay into its cells, and sum them again under its new variance."""
    about, cells = effects.terms[term], effects.cells
    weight, variance = about.weight, about.variances[BY_ARM]
    if weight == 1 and variance == about.settled_variance:
        return
    place = about.first_row
    while place != NONE:
        row = effects.rows[place]
        row.retired_precision *= weight
        row.retired_pull *= weight
        precision, pull = row.retired_precision, row.retired_pull
        block = row.first_block
        while block != NONE:
            for lane in range(LANES):
                cells[block, PRECISION, lane] *= weight
                cells[block, PULL, lane] *= weight
            for lane in range(LANES if first_cell(effects, block) < FIRST_TAG else 0):
                kept = 1 / (1 + variance * cells[block, PRECISION, lane])
                precision += cells[block, PRECISION, lane] * kept
                pull += cells[block, PULL, lane] * kept
            block = effects.next_blocks[block]
        row.precision, row.pull, place = precision, pull, row.next
    about.weight, about.settled_variance = 1.0, variance


@inlined
def _estimate(likelihood: Floats, prior: Floats, knobs: Floats, odds: float) -> tuple[float, float]:
    """Return the variance to use, and the chance that the true one is not 0."""
    on = logs = 1e-300
    for point in range(1, POINTS):
        on += likelihood[point] * prior[point]
        logs += likelihood[point] * prior[point] * (GRID[point] ** knobs[12])
    chance = on / (on + likelihood[0] * prior[0] / odds)
    return (
        chance ** knobs[18] * (logs / on) ** (1 / knobs[12]) if chance > knobs[13] else 0.0
    ), chance


@inlined
def _learn_priors(effects: Effects, terms: Int32s, priors: Hyperpriors, sums: Floats) -> None:
    """One step of EM: a kind's prior is the mean of its terms' posteriors and of the assumed one."""
    for term in terms:
        kind = effects.terms[term].kind
        for effect in range(3):
            prior, likelihood = priors.learned[kind, effect], priors.likelihoods[term, effect]
            total = 1e-300
            for point in range(POINTS):
                total += prior[point] * likelihood[point]
            for point in range(POINTS):
                sums[kind, effect, point] += prior[point] * likelihood[point] / total
    for kind in range(KINDS):
        strength = effects.knobs[14] if kind < JOINT else effects.knobs[19]
        for effect in range(3):
            total = strength
            for point in range(POINTS):
                total += sums[kind, effect, point]
            for point in range(POINTS):
                assumed = strength * priors.assumed[kind, effect, point]
                priors.learned[kind, effect, point] = (sums[kind, effect, point] + assumed) / total


@kernel
def refit(effects: Effects, terms: Int32s, priors: Hyperpriors) -> None:
    """Estimate again the variances of the terms that are due. The longest overdue come first."""
    steps, work = effects.clock[0].steps, 0
    totals = np.zeros((3, 4, POINTS))
    sizes = np.zeros(len(effects.features))
    for term in terms:
        if effects.terms[term].size == 1:
            sizes[effects.terms[term].features[0]] += effects.terms[term].variances[BY_ARM]
    _learn_priors(effects, terms, priors, np.zeros((KINDS, 3, POINTS)))
    for term in terms:
        about = effects.terms[term]
        if (about.due <= steps or about.weight < FADED) and work < REFIT_BLOCKS:
            _weigh(effects, term, totals)
            odds = 1.0
            if about.kind == JOINT and about.size == 2:
                odds = effects.knobs[26] - 1
                for member in range(about.size):
                    odds *= sizes[about.features[member]] / (sizes[about.features[member]] + 0.05)
                odds += 1
            for effect in range(3):
                fits, likelihood = totals[effect, FIT], priors.likelihoods[term, effect]
                best = fits[0]
                for point in range(POINTS):
                    best = max(best, fits[point])
                for point in range(POINTS):
                    likelihood[point] = np.exp(fits[point] - best)
                prior = priors.learned[about.kind, effect]
                variance, about.chances[effect] = _estimate(
                    likelihood, prior, effects.knobs, odds if effect == BY_ARM else 1.0
                )
                variance *= effects.knobs[27]
                about.variances[effect] = min(
                    variance, effects.knobs[15] * max(about.variances[effect], 0.02)
                )
            if about.kind == ROOT:
                about.variances[SHARED] = BASE_VARIANCE
            if about.kind >= JOINT or len(effects.arm_tags) == 0:
                about.variances[BY_TAG] = 0.0
            work += about.blocks + 4 * min(about.blocks, WEIGHED_CELLS // LANES) + 16
            about.due = steps + min((steps - about.born) // 8, 8192 + about.blocks)
            _settle(effects, term)
        elif about.weight < 1e-50:
            _settle(effects, term)
