"""Estimates the model behind the learned prior.

    odds of a cell = base odds × its arm's factor × its bucket's factor × its own deviation

The three variances, of arms, of buckets and of cells, are estimated along with the factors. They
are point estimates, and take in every cell, including the one that they are then used for.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import Floats, Int32s, Ints
from betabucket_server.model.priors import effects
from betabucket_server.model.priors.effects import Effects, Evidence, without_cell
from betabucket_server.model.priors.variance import Hyperprior, beta_score, bounded, improved

ARM_HYPERPRIOR = Hyperprior(variance=0.5, vagueness=0.7, outlier=30.0, caution=2.0)
BUCKET_HYPERPRIOR = Hyperprior(variance=0.25, vagueness=0.7, outlier=100.0, caution=2.0)
CELL_HYPERPRIOR = Hyperprior(variance=0.2, vagueness=0.3, outlier=12.0, caution=0.5)
SWEEPS = 6
WIDEST = 4.0  # the variance of Beta(½, ½)
# An outlying cell varies by this much, on top of the variances of arms and of cells.
OUTLIER_VARIANCE = 0.25


class Model(NamedTuple):
    """The last arm and the last bucket have no cells, and stand for newcomers."""

    cells: Evidence
    arms: Effects
    buckets: Effects
    cell_variance: float


@kernel
def estimate(
    starts: Ints, cell_arms: Int32s, trials: Floats, successes: Floats, arm_count: int
) -> Model:
    cell_buckets = np.empty(len(cell_arms), np.int32)
    for bucket in range(len(starts) - 1):
        cell_buckets[starts[bucket] : starts[bucket + 1]] = bucket
    base_odds = (successes.sum() + 0.5) / (max(trials.sum() - successes.sum(), 0.0) + 0.5)
    cells = Evidence(trials, successes, base_odds)
    arms = effects.unknown(cell_arms, arm_count + 1, ARM_HYPERPRIOR)
    buckets = effects.unknown(cell_buckets, len(starts), BUCKET_HYPERPRIOR)
    model = Model(cells, arms, buckets, CELL_HYPERPRIOR.variance)
    for _ in range(SWEEPS):
        model = with_cell_variance_refined(with_effects_refined(model), CELL_HYPERPRIOR)
    return model


@kernel
def with_effects_refined(model: Model) -> Model:
    cells, arms, buckets, variance = model
    arms = effects.refined(arms, buckets, cells, variance, ARM_HYPERPRIOR)
    buckets = effects.refined(buckets, arms, cells, variance, BUCKET_HYPERPRIOR)
    return Model(cells, arms, buckets, variance)


@kernel
def with_cell_variance_refined(model: Model, hyperprior: Hyperprior) -> Model:
    trials, successes, _ = model.cells
    total = information = 0.0
    for cell in range(len(trials)):
        odds, variance = predict(model, cell)
        score, precision = beta_score(successes[cell], trials[cell], odds, variance)
        total += bounded(score, precision, hyperprior)
        information += precision * precision
    variance = improved(model.cell_variance, total, information, hyperprior)
    return Model(model.cells, model.arms, model.buckets, variance)


@kernel
def predict(model: Model, cell: int) -> tuple[float, float]:
    """Return the odds that the other cells give this one, and its variance about them."""
    arm_factor, arm_doubt = without_cell(model.arms, cell, 1.0)
    bucket_factor, bucket_doubt = without_cell(model.buckets, cell, 1.0)
    variance = (1 + model.cell_variance) * (1 + arm_doubt) * (1 + bucket_doubt) - 1
    return model.cells.base_odds * arm_factor * bucket_factor, variance


@kernel
def outlier_variance(model: Model) -> float:
    """How much more than other cells an outlier varies."""
    return min(model.arms.variance + model.cell_variance + OUTLIER_VARIANCE, WIDEST)


@kernel
def beta_shapes(odds: float, variance: float) -> tuple[float, float]:
    """The α and β of a prior with these odds, and this variance of their log."""
    variance = min(variance, WIDEST)
    return (1 + odds) / variance, (1 + 1 / odds) / variance
