"""Estimates how large each term's effects are, which is what switches a term on or off."""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Floats, Int32s
from betabucket_server.model.priors.features.level import fold_shift
from betabucket_server.model.priors.features.pool import NONE
from betabucket_server.model.priors.features.rows import first_cell
from betabucket_server.model.priors.features.tables import (
    BY_ARM,
    BY_TAG,
    COARSE,
    FINE,
    FIRST_TAG,
    JOINT,
    KINDS,
    LANES,
    NAMED,
    PRECISION,
    PULL,
    ROOT,
    SHARED,
    SLOPE,
    WHOLE,
    Effects,
    Record,
)
from betabucket_server.model.priors.features.weighing import FIT, GRID, POINTS, WEIGHED_CELLS, weigh

BASE_VARIANCE = 9.0
LEAST_ARM_VARIANCE = 0.2  # so that one arm far better than a crowd of equals is still looked for
REFIT_BLOCKS = 65_536  # the work of one refit; the terms left over wait for the next
FADED = 0.8  # the weight below which decay makes a refit due

# By kind of term: the chance that a variance is not 0, and its median if so
ASSUMED = {
    ROOT: (1.0, 0.3),
    NAMED: (0.5, 0.2),
    SLOPE: (0.5, 0.2),
    COARSE: (0.2, 0.1),
    FINE: (0.2, 0.1),
    JOINT: (0.02, 0.05),
    WHOLE: (0.02, 0.05),
}
LOG_SPREAD = 1.8
# As how many terms that assumption counts. Combinations are kept for their luck, so count less.
ASSUMED_TERMS, ASSUMED_JOINTS = 6.0, 20.0
HEREDITY, SIZABLE = 30.0, 0.05  # the most by which odds rise, and the variance that gives half
# Below this chance a variance is 0. So many combinations are tried that some are always lucky, and
# one that is switched on has every arm explored again in each of its values.
LEAST_CHANCE, LEAST_JOINT_CHANCE = 0.1, 0.99
MOST_GROWTH = 4.0  # in one refit: terms that saw the same residuals must not all claim them


class Hyperpriors(NamedTuple):
    """Distributions over GRID, for each of the three sorts of effect."""

    likelihoods: Floats  # [terms, 3, POINTS], the highest of each being 1
    assumed: Floats  # [KINDS, 3, POINTS]: before any evidence
    learned: Floats  # the same, given all the terms of the kind


def assumed_priors() -> Floats:
    """A chance of being 0, and otherwise log-normal."""
    priors = np.zeros((KINDS, 3, POINTS))
    for kind, (chance, median) in ASSUMED.items():
        slab = np.exp(-0.5 * (np.log(GRID[1:] / median) / LOG_SPREAD) ** 2)
        priors[kind] = np.concatenate([[1 - chance], chance * slab / slab.sum()])
    return priors.astype(np.float32).astype(np.float64)  # The last bits of exp vary by processor.


@inlined
def _settle(effects: Effects, term: int) -> None:
    """Carry the term's decay into its cells, and sum them again under its new variance.

    The root's cells have changed in any case, by `fold_shift`.
    """
    about, cells = effects.terms[term], effects.cells
    weight, variance = about.weight, about.variances[BY_ARM]
    if weight == 1 and variance == about.settled_variance and about.kind != ROOT:
        return
    place = about.first_row
    while place != NONE:
        row = effects.rows[place]
        row.information *= weight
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
def _estimate(likelihood: Floats, prior: Floats, odds: float) -> tuple[float, float]:
    """Return the variance to expect, and the chance that the true one is not 0."""
    on = deviations = 1e-300
    for point in range(1, POINTS):
        on += likelihood[point] * prior[point]
        deviations += likelihood[point] * prior[point] * np.sqrt(GRID[point])
    chance = on / (on + likelihood[0] * prior[0] / odds)
    return chance * (deviations / on) ** 2, chance


@inlined
def _learn_priors(effects: Effects, terms: Int32s, priors: Hyperpriors, sums: Floats) -> None:
    """One step of EM: a kind's prior is the mean of its terms' posteriors and the assumed one."""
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
        strength = ASSUMED_TERMS if kind < JOINT else ASSUMED_JOINTS
        for effect in range(3):
            total = strength
            for point in range(POINTS):
                total += sums[kind, effect, point]
            for point in range(POINTS):
                assumed = strength * priors.assumed[kind, effect, point]
                priors.learned[kind, effect, point] = (sums[kind, effect, point] + assumed) / total


@inlined
def _inherited_odds(term: Record, sizes: Floats) -> float:
    """Raise the odds that a term differs by arm. `sizes` has each feature's variance by arm.

    While one arm has all of a feature's traffic, its effects by arm pass for shared ones. So
    shared effects must be reason enough to try the other arms.
    """
    if term.kind == JOINT and term.size == 2:
        first, second = sizes[term.features[0]], sizes[term.features[1]]
        return float(1 + HEREDITY * first / (first + SIZABLE) * second / (second + SIZABLE))
    shared = term.variances[SHARED] if term.kind < JOINT else 0.0
    return float(1 + HEREDITY * shared / (shared + SIZABLE))


@inlined
def _choose_variances(
    effects: Effects, term: int, totals: Floats, priors: Hyperpriors, sizes: Floats
) -> None:
    about = effects.terms[term]
    for effect in range(3):
        fits, likelihood = totals[effect, FIT], priors.likelihoods[term, effect]
        best = fits[0]
        for point in range(POINTS):
            best = max(best, fits[point])
        for point in range(POINTS):
            likelihood[point] = np.exp(fits[point] - best)
        odds = _inherited_odds(about, sizes) if effect == BY_ARM else 1.0
        prior = priors.learned[about.kind, effect]
        variance, about.chances[effect] = _estimate(likelihood, prior, odds)
        if about.chances[effect] < (LEAST_CHANCE if about.kind < JOINT else LEAST_JOINT_CHANCE):
            variance = 0.0
        about.variances[effect] = min(variance, MOST_GROWTH * max(about.variances[effect], 0.02))
    if about.kind == ROOT:
        about.variances[SHARED] = BASE_VARIANCE
        about.variances[BY_ARM] = max(about.variances[BY_ARM], LEAST_ARM_VARIANCE)
    elif about.kind < JOINT:
        # Effects by arm that came first would keep the credit for what the arms' tags have done.
        about.variances[BY_TAG] = max(about.variances[BY_TAG], about.variances[BY_ARM])
    if about.kind >= JOINT or len(effects.arm_tags) == 0:
        about.variances[BY_TAG] = 0.0


@kernel
def refit(effects: Effects, terms: Int32s, priors: Hyperpriors) -> None:
    """Estimate again the variances of the terms that are due. `terms` has the soonest first."""
    steps, work = effects.clock[0].steps, 0
    totals, sizes = np.zeros((3, 4, POINTS)), np.zeros(len(effects.features))
    for term in terms:
        if effects.terms[term].size == 1:
            sizes[effects.terms[term].features[0]] += effects.terms[term].variances[BY_ARM]
    _learn_priors(effects, terms, priors, np.zeros((KINDS, 3, POINTS)))
    fold_shift(effects)
    for term in terms:
        about = effects.terms[term]
        due = (about.due <= steps or about.weight < FADED) and work < REFIT_BLOCKS
        if due:
            weigh(effects, term, totals)
            _choose_variances(effects, term, totals, priors, sizes)
            work += about.blocks + 4 * min(about.blocks, WEIGHED_CELLS // LANES) + 16
            about.due = steps + min((steps - about.born) // 8, 8192 + about.blocks)
        if due or about.kind == ROOT or about.weight < 1e-50:
            _settle(effects, term)
