"""The learned prior: what the rest of a bandit's evidence says about each of its cells.

    odds of a cell = base odds × its arm's factor × its bucket's factor × its own deviation

The three variances, of arms, of buckets and of cells, are estimated along with the factors. A
prior of odds o and variance v is Beta((1 + o) / v, (1 + 1/o) / v). This is empirical Bayes: the
variances are point estimates, and take in every cell, including the one that they are used for.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays import Floats, Int32s, Ints, kernel, long_kernel
from betabucket_server.model.effects import (
    Cells,
    Effects,
    doubt_of,
    refined,
    unknown_effects,
    without_cell,
)
from betabucket_server.model.fitted import FittedPrior, Observations
from betabucket_server.model.mavericks import added_variance, surprise
from betabucket_server.model.variance import Guess, beta_score, bounded, improved

ARM_GUESS = Guess(variance=0.5, vagueness=0.7, outlier=30.0, caution=2.0)
BUCKET_GUESS = Guess(variance=0.25, vagueness=0.7, outlier=100.0, caution=2.0)
CELL_GUESS = Guess(variance=0.2, vagueness=0.3, outlier=12.0, caution=0.5)
SWEEPS = 6

WIDEST = 4.0  # the variance of Beta(½, ½)
# Thompson sampling explores more than pays, even from the true prior; a narrower one loses less.
NARROWING = 0.75
# A maverick varies by this much, on top of the variances of arms and of cells.
MAVERICK_VARIANCE = 0.25
# How far a prior may be widened, as a multiple of its variance, to leave its own cell out.
MOST_WIDENING = 2.0


class Model(NamedTuple):
    cells: Cells
    arms: Effects  # The last has no cells, and stands for a newcomer.
    buckets: Effects
    cell_variance: float


def fit(observations: Observations, previous: FittedPrior | None = None) -> FittedPrior:
    """Return a prior for every cell, in time proportional to the cells that were observed."""
    starts, arms, trials, successes, arm_count = observations
    terms, lifts, _, shapes = _fit(starts, arms, trials, successes, arm_count)
    return FittedPrior(terms[-1], terms[:-1], lifts, starts, arms, shapes)


@long_kernel
def _fit(
    starts: Ints, arms: Int32s, trials: Floats, successes: Floats, arm_count: int
) -> tuple[Floats, Floats, Floats, Floats]:
    model = _estimate(starts, arms, trials, successes, arm_count)
    shapes, variances = _observed_priors(model, starts)
    return _arm_terms(model), model.buckets.factors / model.buckets.mean, variances, shapes


@kernel
def _estimate(
    starts: Ints, cell_arms: Int32s, trials: Floats, successes: Floats, arm_count: int
) -> Model:
    cell_buckets = np.empty(len(cell_arms), np.int32)
    for bucket in range(len(starts) - 1):
        cell_buckets[starts[bucket] : starts[bucket + 1]] = bucket
    base_odds = (successes.sum() + 0.5) / (max(trials.sum() - successes.sum(), 0.0) + 0.5)
    cells = Cells(trials, successes, base_odds)
    arms = unknown_effects(cell_arms, arm_count + 1, ARM_GUESS)
    buckets = unknown_effects(cell_buckets, len(starts) - 1, BUCKET_GUESS)
    variance = CELL_GUESS.variance
    for _ in range(SWEEPS):
        arms = refined(arms, buckets, cells, variance, ARM_GUESS)
        buckets = refined(buckets, arms, cells, variance, BUCKET_GUESS)
        variance = _improved_cell_variance(Model(cells, arms, buckets, variance))
    return Model(cells, arms, buckets, variance)


@kernel
def _predict(model: Model, cell: int) -> tuple[float, float]:
    """Return the odds that the other cells give this one, and its variance about them."""
    arm_factor, arm_doubt = without_cell(model.arms, cell, 1.0)
    bucket_factor, bucket_doubt = without_cell(model.buckets, cell, 1.0)
    variance = (1 + model.cell_variance) * (1 + arm_doubt) * (1 + bucket_doubt) - 1
    return model.cells.base_odds * arm_factor * bucket_factor, variance


@kernel
def _improved_cell_variance(model: Model) -> float:
    trials, successes, _ = model.cells
    total = information = 0.0
    for cell in range(len(trials)):
        odds, variance = _predict(model, cell)
        score, precision = beta_score(successes[cell], trials[cell], odds, variance)
        total += bounded(score, precision, CELL_GUESS)
        information += precision * precision
    return improved(model.cell_variance, total, information, CELL_GUESS)


@kernel
def _prior_variance(model: Model, arm_doubt: float) -> float:
    """The doubt about the mean of all arms counts as far as this arm still leans on that mean."""
    leaning = arm_doubt / model.arms.variance
    return NARROWING * (model.cell_variance + arm_doubt + model.arms.mean_doubt * leaning * leaning)


@kernel
def _arm_terms(model: Model) -> Floats:
    terms = np.empty((len(model.arms.factors), 4))
    for arm, factor in enumerate(model.arms.factors):
        odds = model.cells.base_odds * model.buckets.mean * factor
        strength = 1 / min(_prior_variance(model, doubt_of(model.arms, arm)), WIDEST)
        terms[arm, 0], terms[arm, 1] = strength, strength * odds
        terms[arm, 2], terms[arm, 3] = strength, strength / odds
    return terms


@kernel
def _observed_priors(model: Model, starts: Ints) -> tuple[Floats, Floats]:
    """Return the shapes of the cells that were observed, and each bucket's added variance."""
    trials, successes, _ = model.cells
    extra = NARROWING * min(model.arms.variance + model.cell_variance + MAVERICK_VARIANCE, WIDEST)
    shapes, surprises = np.empty((len(trials), 2)), np.empty(len(trials))
    bucket_variances = np.empty(len(starts) - 1)
    for bucket in range(len(starts) - 1):
        together = due = 0.0
        for cell in range(starts[bucket], starts[bucket + 1]):
            odds, variance = _predict(model, cell)
            surprises[cell] = surprise(successes[cell], trials[cell], odds, variance, extra)
            together += surprises[cell]
            due += trials[cell] * odds / (1 + odds) ** 2
        stake = due / len(model.arms.factors)
        bucket_variances[bucket] = added_variance(together, stake, extra)
        for cell in range(starts[bucket], starts[bucket + 1]):
            added = max(added_variance(surprises[cell], stake, extra), bucket_variances[bucket])
            shapes[cell, 0], shapes[cell, 1] = _cell_prior(model, cell, added)
    return shapes, bucket_variances


@kernel
def _cell_prior(model: Model, cell: int, added: float) -> tuple[float, float]:
    """Return α and β, from the other cells of the arm and of the bucket.

    Doubt about the bucket's level is left out, since it moves all its arms alike and exploring
    would not settle which is best. But what only this cell knows of the level, it must be free to
    put back through its own counts, so that much is added. Where that would swamp the prior, a part
    of the cell's evidence stays in the level instead, and the added variance shrinks to match.
    """
    arm_factor, arm_doubt = without_cell(model.arms, cell, 1.0)
    variance = _prior_variance(model, arm_doubt) + added
    bucket_doubt = without_cell(model.buckets, cell, 1.0)[1]
    part = min(1.0, MOST_WIDENING * variance / bucket_doubt)
    odds = model.cells.base_odds * arm_factor * without_cell(model.buckets, cell, part)[0]
    own_doubt = bucket_doubt - doubt_of(model.buckets, model.buckets.members[cell])
    variance = min(variance + part * own_doubt, WIDEST)
    return (1 + odds) / variance, (1 + 1 / odds) / variance
