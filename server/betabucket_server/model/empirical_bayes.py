"""The learned prior: what the rest of a bandit's evidence says about each of its cells.

    odds of a cell = base odds × its arm's factor × its bucket's factor × its own deviation

The three variances, of arms, of buckets and of cells, are estimated along with the factors. A
prior of odds o and variance v is Beta((1 + o) / v, (1 + 1/o) / v). This is empirical Bayes: the
variances are point estimates, and take in every cell, including the one that they are used for.
"""

import math

import numpy as np

from betabucket_server.model.arrays import Floats, Int32s, Ints, kernel, long_kernel
from betabucket_server.model.effects import Effects, refined, unknown_effects, without_cell
from betabucket_server.model.fitted import FittedPrior, Observations
from betabucket_server.model.variance import Guess, beta_score, bounded, improved

ARM_GUESS = Guess(variance=0.5, information=2.0, outlier=30.0)
BUCKET_GUESS = Guess(variance=0.25, information=2.0, outlier=100.0)
CELL_GUESS = Guess(variance=0.02, information=10.0, outlier=12.0)
SWEEPS = 6
WIDEST = 2.0  # the variance of Beta(1, 1)
MAVERICK_ODDS = 0.003


def fit(observations: Observations, previous: FittedPrior | None = None) -> FittedPrior:
    """Return a prior for every cell, in time proportional to the cells that were observed."""
    starts, arms, trials, successes, arm_count = observations
    terms, lifts, shapes = _fit(starts, arms, trials, successes, arm_count)
    return FittedPrior(terms[-1], terms[:-1], lifts, starts, arms, shapes)


@long_kernel
def _fit(
    starts: Ints, cell_arms: Int32s, trials: Floats, successes: Floats, arm_count: int
) -> tuple[Floats, Floats, Floats]:
    cell_buckets = np.empty(len(cell_arms), np.int32)
    for bucket in range(len(starts) - 1):
        cell_buckets[starts[bucket] : starts[bucket + 1]] = bucket
    base = (successes.sum() + 0.5) / (max(trials.sum() - successes.sum(), 0.0) + 0.5)
    arms = unknown_effects(cell_arms, arm_count + 1, ARM_GUESS)  # The last is the newcomer.
    buckets = unknown_effects(cell_buckets, len(starts) - 1, BUCKET_GUESS)
    variance = 0.1
    for _ in range(SWEEPS):
        arms = refined(arms, buckets, trials, successes, base, variance, ARM_GUESS)
        buckets = refined(buckets, arms, trials, successes, base, variance, BUCKET_GUESS)
        variance = _cell_variance(arms, buckets, trials, successes, base, variance)

    terms = np.empty((arm_count + 1, 4))
    for arm in range(arm_count + 1):
        odds = base * buckets.mean * arms.factors[arm]
        doubt = arms.variance / (1 + arms.variance * arms.totals[arm, 0])
        strength = 1 / min(variance + _arm_variance(arms, doubt), WIDEST)
        terms[arm, 0] = terms[arm, 2] = strength
        terms[arm, 1], terms[arm, 3] = strength * odds, strength / odds

    shapes = np.empty((len(cell_arms), 2))
    wide = arms.variance + variance + 0.25
    for cell in range(len(cell_arms)):
        arm_factor, doubt = without_cell(arms, cell, 1.0)
        bucket_factor, bucket_doubt = without_cell(buckets, cell, 1.0)
        odds = base * arm_factor * bucket_factor
        usual = variance + doubt + bucket_doubt
        surprise = _surprise(successes[cell], trials[cell], odds, usual, wide)
        chance = 1 / (1 + math.exp(-surprise) / MAVERICK_ODDS)
        spread = variance + _arm_variance(arms, doubt) + wide * chance * chance
        part = min(1.0, spread / bucket_doubt)
        odds = base * arm_factor * without_cell(buckets, cell, part)[0]
        spread = min(spread + part * bucket_doubt, WIDEST)
        shapes[cell, 0], shapes[cell, 1] = (1 + odds) / spread, (1 + 1 / odds) / spread
    return terms, buckets.factors / buckets.mean, shapes


@kernel
def _arm_variance(arms: Effects, doubt: float) -> float:
    """Add the doubt about the mean of all arms, as far as this arm still leans on that mean."""
    return doubt + arms.mean_variance * (doubt / arms.variance) ** 2


@kernel
def _cell_variance(
    arms: Effects, buckets: Effects, trials: Floats, successes: Floats, base: float, variance: float
) -> float:
    """Improve the cells' variance, by how well each cell is predicted from the others."""
    total = information = 0.0
    for cell in range(len(trials)):
        arm_factor, arm_doubt = without_cell(arms, cell, 1.0)
        bucket_factor, bucket_doubt = without_cell(buckets, cell, 1.0)
        spread = (1 + variance) * (1 + arm_doubt) * (1 + bucket_doubt) - 1
        odds = base * arm_factor * bucket_factor
        score, precision = beta_score(successes[cell], trials[cell], odds, spread)
        total += bounded(score, precision, CELL_GUESS)
        information += precision * precision
    return improved(variance, total, information, CELL_GUESS)


@kernel
def _surprise(successes: float, trials: float, odds: float, usual: float, wide: float) -> float:
    expected = trials * odds / (1 + odds)
    hits, misses = successes + 0.5, max(trials - successes, 0.0) + 0.5
    due_hits, due_misses = expected + 0.5, trials / (1 + odds) + 0.5
    gap = math.log(hits * due_misses / (misses * due_hits))
    precision = math.sqrt(hits * misses * due_hits * due_misses) * trials / (trials + 1) ** 2
    near, far = 1 + precision * usual, 1 + precision * (usual + wide)
    return (gap * gap * precision * (1 / near - 1 / far) - math.log(far / near)) / 2
