"""The learned prior as analysis has it: the best belief, with all its doubt.

A cell has two priors. That of its rate takes in the doubt about its bucket's level. That for
comparing it with the bucket's other arms does not, since the level moves them all alike.
"""

import numpy as np

from betabucket_server.model.arrays.compiler import kernel, long_kernel
from betabucket_server.model.arrays.types import Floats, Int32s
from betabucket_server.model.priors import effects, hierarchy
from betabucket_server.model.priors.effects import Evidence, with_mean_doubt, without_cell
from betabucket_server.model.priors.hierarchy import Model, beta_shapes, predict
from betabucket_server.model.priors.outliers import log_bayes_factor, outlier_chance

OF_RATES, FOR_COMPARING = range(2)

# A variance that cannot be told from zero is taken as 0.7 standard errors: about its mean, given
# that it is positive. Choosing takes less.
_CELL_HYPERPRIOR = hierarchy.CELL_HYPERPRIOR._replace(caution=4.0)
_SWEEPS = 2
# The variances are only estimates, which gives a rate heavier tails than a Beta has.
_WIDENING = 1.2


@kernel
def untempered(model: Model) -> Model:
    """Carry on from the estimate made for choosing, in its arrays. Keep nothing by cell."""
    for _ in range(_SWEEPS):
        effects.widen_outliers(model.arms, 0.0)
        model = hierarchy.with_cell_variance_refined(model, _CELL_HYPERPRIOR)
        model = hierarchy.with_effects_refined(model)
    # The totals must be of the very shares that `priors_of` will work out and take from them.
    _share_out(model)
    effects.add_up(model.arms)
    effects.add_up(model.buckets)
    nobody, nothing = np.empty(0, np.int32), np.empty(0)
    return _with_cells(model, nobody, nobody, nothing, nothing)


@long_kernel
def priors_of(
    model: Model, owners: Int32s, buckets: Int32s, arms: Int32s, trials: Floats, successes: Floats
) -> Floats:
    """Return [OF_RATES or FOR_COMPARING, α or β, cells], for all the cells of some buckets.

    A cell's bucket is its owner among these, from 0, and has the number in `buckets` in the model.
    """
    model = _with_cells(model, buckets[owners], arms, trials, successes)
    _share_out(model)
    extra = hierarchy.outlier_variance(model)
    log_factors, together = np.zeros(len(arms)), np.zeros(len(buckets))
    for cell, owner in enumerate(owners):
        if trials[cell] > 0:
            odds, usual = predict(model, cell)
            log_factors[cell] = log_bayes_factor(successes[cell], trials[cell], odds, usual, extra)
            together[owner] += log_factors[cell]

    priors = np.empty((2, 2, len(arms)))
    for cell, owner in enumerate(owners):
        arm_factor, arm_doubt = without_cell(model.arms, cell, 1.0)
        odds = model.cells.base_odds * arm_factor
        variance = model.cell_variance + with_mean_doubt(model.arms, arm_doubt)
        variance += extra * outlier_chance(max(log_factors[cell], together[owner]), 0.0)
        level = without_cell(model.buckets, cell, 0.0)[0]
        alpha, beta = beta_shapes(odds * level, _WIDENING * variance)
        priors[FOR_COMPARING, 0, cell], priors[FOR_COMPARING, 1, cell] = alpha, beta
        level, level_doubt = without_cell(model.buckets, cell, 1.0)
        alpha, beta = beta_shapes(odds * level, _WIDENING * (variance + level_doubt))
        priors[OF_RATES, 0, cell], priors[OF_RATES, 1, cell] = alpha, beta
    return priors


@kernel
def _with_cells(
    model: Model, buckets: Int32s, arms: Int32s, trials: Floats, successes: Floats
) -> Model:
    return Model(
        Evidence(trials, successes, model.cells.base_odds),
        effects.with_cells(model.arms, arms),
        effects.with_cells(model.buckets, buckets),
        model.cell_variance,
    )


@kernel
def _share_out(model: Model) -> None:
    effects.share_out(model.arms, model.buckets, model.cells, model.cell_variance)
    effects.share_out(model.buckets, model.arms, model.cells, model.cell_variance)
