"""The learned prior: what the rest of a bandit's evidence says about each of its cells.

A prior of odds o and variance v is Beta((1 + o) / v, (1 + 1/o) / v). Both come from the model in
`hierarchy`, and are then tempered, because Thompson sampling explores more than pays even from the
true prior. So this is a prior for choosing well, narrower and lower than that in `untempered`.
"""

import math

import numpy as np

from betabucket_server.model.arrays.compiler import kernel, long_kernel
from betabucket_server.model.arrays.types import Floats
from betabucket_server.model.priors.effects import (
    doubt_of,
    widen_outliers,
    with_mean_doubt,
    without_cell,
)
from betabucket_server.model.priors.fitted import (
    A0,
    A1,
    ALPHA,
    B0,
    B1,
    BETA,
    FittedPrior,
    Observations,
)
from betabucket_server.model.priors.hierarchy import (
    WIDEST,
    Model,
    beta_shapes,
    estimate,
    outlier_variance,
    predict,
)
from betabucket_server.model.priors.outliers import added_variance, log_bayes_factor
from betabucket_server.model.priors.untempered import untempered

FIRST_NARROWING = 0.75  # of the doubt about arms
NARROWING_FADES_FROM = 1000.0  # successes for each arm
# A bucket gets half the cells' variance once that variance times its successes comes to this.
HALFWAY = 15.0
SUCCESSES_TO_COME = 30.0  # credited to every bucket, on top of those that it has had
DISCOUNT = 1.5  # standard deviations
DEEPEST_DISCOUNT = 0.5
# How far a prior may be widened, as a share of its variance, to leave its own cell out.
MOST_WIDENING = 0.25


@long_kernel
def fit(observations: Observations) -> tuple[FittedPrior, Model]:
    """Return the prior for choosing and the model for analysis, in time linear in the cells."""
    starts, arms, trials, successes, arm_count = observations
    model = estimate(starts, arms, trials, successes, arm_count)
    prior = _for_choosing(model, observations)
    return prior, untempered(model)


@kernel
def _for_choosing(model: Model, observations: Observations) -> FittedPrior:
    starts, arms, trials, successes, arm_count = observations
    base_odds = model.cells.base_odds
    arm_stake = successes.sum() / (1 + base_odds) / (arm_count + 1)
    widen_outliers(model.arms, arm_stake)
    narrowing = _narrowing(arm_stake)
    unseen_variance, unseen_discount = _tempered(model.cell_variance, 0.0)
    extra = outlier_variance(model)
    lifts, variances = np.empty((2, len(starts) - 1))
    shapes, log_factors = np.ones((3, len(arms)), np.float32), np.empty(len(arms))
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
            alpha, beta = _observed_prior(model, cell, own, discount, narrowing)
            shapes[ALPHA, cell], shapes[BETA, cell] = alpha, beta
        lift = model.buckets.factors[bucket] / model.buckets.mean
        lifts[bucket] = lift * discount / unseen_discount
        variances[bucket] = min(variance + added, WIDEST) - min(unseen_variance, WIDEST)
    terms = _arm_terms(model, unseen_variance, unseen_discount, narrowing)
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
def _narrowing(stake: float) -> float:
    """Return the share of the doubt about arms that is kept. It grows to all of it with traffic.

    Narrowing saves a set number of trials. It also lengthens the wait before a good arm that began
    badly is tried again, and that costs in proportion to the traffic.
    """
    return 1 - (1 - FIRST_NARROWING) / max(stake / NARROWING_FADES_FROM, 1.0)


@kernel
def _arm_terms(model: Model, variance: float, discount: float, narrowing: float) -> Floats:
    terms = np.empty((len(model.arms.factors), 4))
    for arm, factor in enumerate(model.arms.factors):
        odds = model.cells.base_odds * model.buckets.mean * factor * discount
        doubt = with_mean_doubt(model.arms, doubt_of(model.arms, arm))
        strength = 1 / min(variance + narrowing * doubt, WIDEST)
        terms[arm, A0], terms[arm, A1] = strength, strength * odds
        terms[arm, B0], terms[arm, B1] = strength, strength / odds
    return terms


@kernel
def _observed_prior(
    model: Model, cell: int, variance: float, discount: float, narrowing: float
) -> tuple[float, float]:
    """Return α and β, such that the cell's evidence moves its posterior mean just once.

    The cell is left out of its arm's factor. Doubt about the bucket's level is not carried, since
    it moves all arms alike and exploring would not settle which is best. But what this cell alone
    knows of that level must reach it by one way or the other: a `part` is left out of the level,
    and the prior widened to let the cell's own counts put it back; the rest stays in the level.
    """
    arm_factor, arm_doubt = without_cell(model.arms, cell, 1.0)
    variance += narrowing * with_mean_doubt(model.arms, arm_doubt)
    bucket_doubt = without_cell(model.buckets, cell, 1.0)[1]
    part = min(1.0, MOST_WIDENING * variance / bucket_doubt)
    bucket_factor = without_cell(model.buckets, cell, part)[0]
    odds = model.cells.base_odds * arm_factor * bucket_factor * discount
    own_doubt = bucket_doubt - doubt_of(model.buckets, model.buckets.members[cell])
    return beta_shapes(odds, variance + part * own_doubt)
