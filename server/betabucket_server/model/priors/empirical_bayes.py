"""The learned prior: what the rest of a bandit's evidence says about each of its cells.

A prior of odds o and variance v is Beta((1 + o) / v, (1 + 1/o) / v). Both come from the model in
`hierarchy`, and are then tempered, because Thompson sampling explores more than pays even from the
true prior. So this is a prior for choosing well, a little narrower and lower than the best belief.
"""

import math

import numpy as np

from betabucket_server.model.arrays.compiler import kernel, long_kernel
from betabucket_server.model.arrays.types import Floats
from betabucket_server.model.priors.effects import doubt_of, without_cell
from betabucket_server.model.priors.fitted import A0, A1, B0, B1, FittedPrior, Observations
from betabucket_server.model.priors.hierarchy import Model, estimate, predict
from betabucket_server.model.priors.outliers import added_variance, log_bayes_factor

WIDEST = 4.0  # the variance of Beta(½, ½)
ARM_NARROWING = 0.75
# A bucket gets half the cells' variance once that variance times its successes comes to this.
HALFWAY = 15.0
SUCCESSES_TO_COME = 30.0  # credited to every bucket, on top of those that it has had
DISCOUNT = 1.5  # standard deviations
DEEPEST_DISCOUNT = 0.5
# An outlier varies by this much, on top of the variances of arms and of cells.
OUTLIER_VARIANCE = 0.25
# How far a prior may be widened, as a share of its variance, to leave its own cell out.
MOST_WIDENING = 0.25


@long_kernel
def fit(observations: Observations) -> FittedPrior:
    """Return a prior for every cell, in time proportional to the cells that were observed."""
    starts, arms, trials, successes, arm_count = observations
    model = estimate(starts, arms, trials, successes, arm_count)
    unseen_variance, unseen_discount = _tempered(model.cell_variance, 0.0)
    extra = min(model.arms.variance + model.cell_variance + OUTLIER_VARIANCE, WIDEST)
    lifts, variances = np.empty((2, len(starts) - 1))
    shapes, log_factors = np.empty((len(arms), 2)), np.empty(len(arms))
    for bucket in range(len(starts) - 1):
        together = traffic = 0.0
        for cell in range(starts[bucket], starts[bucket + 1]):
            odds, usual = predict(model, cell)
            log_factors[cell] = log_bayes_factor(successes[cell], trials[cell], odds, usual, extra)
            together += log_factors[cell]
            traffic += trials[cell] * odds / (1 + odds) ** 2
        stake = traffic / (arm_count + 1)
        variance, discount = _tempered(model.cell_variance, traffic)
        added = added_variance(together, stake, extra)
        for cell in range(starts[bucket], starts[bucket + 1]):
            own = variance + max(added, added_variance(log_factors[cell], stake, extra))
            shapes[cell, 0], shapes[cell, 1] = _observed_prior(model, cell, own, discount)
        lift = model.buckets.factors[bucket] / model.buckets.mean
        lifts[bucket] = lift * discount / unseen_discount
        variances[bucket] = min(variance + added, WIDEST) - min(unseen_variance, WIDEST)
    terms = _arm_terms(model, unseen_variance, unseen_discount)
    return FittedPrior(terms[-1], terms[:-1], lifts, variances, starts, arms, shapes)


@kernel
def _tempered(cell_variance: float, traffic: float) -> tuple[float, float]:
    """Return the variance for the cells of a bucket, and the discount on their odds.

    A thin bucket will never earn back the cost of learning its own slight preferences, so it gets
    only a share of the variance, which grows to all of it with `traffic`, Σ n·p·(1 − p). The odds
    are lowered, by a third at most, so that an arm must show something to displace one that has.
    """
    worth = cell_variance * (traffic + SUCCESSES_TO_COME)
    variance = cell_variance * worth / (worth + HALFWAY)
    return variance, 1 / (1 + min(DISCOUNT * math.sqrt(variance), DEEPEST_DISCOUNT))


@kernel
def _arm_variance(model: Model, doubt: float) -> float:
    """The doubt about the mean of all arms counts as far as this arm still leans on that mean."""
    leaning = doubt / model.arms.variance
    return ARM_NARROWING * (doubt + model.arms.mean_doubt * leaning * leaning)


@kernel
def _arm_terms(model: Model, variance: float, discount: float) -> Floats:
    terms = np.empty((len(model.arms.factors), 4))
    for arm, factor in enumerate(model.arms.factors):
        odds = model.cells.base_odds * model.buckets.mean * factor * discount
        strength = 1 / min(variance + _arm_variance(model, doubt_of(model.arms, arm)), WIDEST)
        terms[arm, A0], terms[arm, A1] = strength, strength * odds
        terms[arm, B0], terms[arm, B1] = strength, strength / odds
    return terms


@kernel
def _observed_prior(
    model: Model, cell: int, variance: float, discount: float
) -> tuple[float, float]:
    """Return α and β, such that the cell's evidence moves its posterior mean just once.

    The cell is left out of its arm's factor. Doubt about the bucket's level is not carried, since
    it moves all arms alike and exploring would not settle which is best. But what this cell alone
    knows of that level must reach it by one way or the other: a `part` is left out of the level,
    and the prior widened to let the cell's own counts put it back; the rest stays in the level.
    """
    arm_factor, arm_doubt = without_cell(model.arms, cell, 1.0)
    variance += _arm_variance(model, arm_doubt)
    bucket_doubt = without_cell(model.buckets, cell, 1.0)[1]
    part = min(1.0, MOST_WIDENING * variance / bucket_doubt)
    bucket_factor = without_cell(model.buckets, cell, part)[0]
    odds = model.cells.base_odds * arm_factor * bucket_factor * discount
    own_doubt = bucket_doubt - doubt_of(model.buckets, model.buckets.members[cell])
    variance = min(variance + part * own_doubt, WIDEST)
    return (1 + odds) / variance, (1 + 1 / odds) / variance
