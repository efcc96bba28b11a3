"""The main effects in the learned prior: a factor on the odds for each arm, or for each bucket.

The factors of one kind come from a gamma distribution with mean m and relative variance v, which
are estimated too. A member (an arm, or a bucket) whose cells add up to s successes and an exposure
of e then has

    factor = m · (1 + v·s) / (1 + v·m·e)        doubt = v / (1 + v·s)

where the doubt is the factor's relative variance. Leaving a cell out is a subtraction from s and e.
A member that may be an outlier has more than the common v.
"""

import math
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import Floats, Int32s
from betabucket_server.model.priors.outliers import added_variance, gamma_log_evidence
from betabucket_server.model.priors.variance import Hyperprior, bounded, gamma_score, improved

_WIDEST_OUTLIER = 1.0


class Evidence(NamedTuple):
    trials: Floats
    successes: Floats
    base_odds: float  # of them all together; the factors are relative to it


class Effects(NamedTuple):
    """What is believed of all the arms, or of all the buckets."""

    mean: float
    mean_doubt: float
    variance: float
    added: Floats  # [members]: to the variance, for an outlier
    factors: Floats  # [members]
    totals: Floats  # [members, 2]: successes and exposure
    members: Int32s  # [cells]: whose each cell is
    shares: Floats  # [cells, 2]: what each cell put into its member's totals


@kernel
def unknown(members: Int32s, count: int, hyperprior: Hyperprior) -> Effects:
    totals, shares = np.zeros((count, 2)), np.zeros((len(members), 2))
    added, factors = np.zeros(count), np.ones(count)
    return Effects(1.0, 0.0, hyperprior.variance, added, factors, totals, members, shares)


@kernel
def with_cells(effects: Effects, members: Int32s) -> Effects:
    """The same beliefs, for other cells, whose shares are yet to be worked out."""
    mean, mean_doubt, variance, added, factors, totals, _, _ = effects
    shares = np.zeros((len(members), 2))
    return Effects(mean, mean_doubt, variance, added, factors, totals, members, shares)


@kernel
def refined(
    effects: Effects, other: Effects, cells: Evidence, cell_variance: float, hyperprior: Hyperprior
) -> Effects:
    """Fit one kind of effect with the other held still. The arrays of `effects` are reused."""
    share_out(effects, other, cells, cell_variance)
    add_up(effects)
    mean, mean_doubt, variance, added, factors, totals, members, shares = effects
    for _ in range(2):
        mean, mean_doubt = _mean_of(totals, mean, variance)
        variance = _variance_of(totals, mean, variance, hyperprior)
    fitted = Effects(mean, mean_doubt, variance, added, factors, totals, members, shares)
    for member in range(len(totals)):
        factors[member] = _posterior(fitted, member, totals[member, 0], totals[member, 1])[0]
    return fitted


@kernel
def share_out(effects: Effects, other: Effects, cells: Evidence, cell_variance: float) -> None:
    """Work out what each cell says of its member.

    A cell's counts are discounted by 1 + n·p·(1 − p)·`cell_variance`: however much traffic it has,
    it is only one example of its arm and of its bucket. Exposure is failures × odds rather than
    trials × rate, which makes the fixed point that of a logistic model at any click rate.
    """
    trials, successes, base_odds = cells
    for cell, member in enumerate(effects.members):
        other_odds = base_odds * other.factors[other.members[cell]]
        odds = other_odds * effects.factors[member]
        miss = 1 / (1 + odds)
        weight = miss / (1 + trials[cell] * odds * miss * miss * cell_variance)
        effects.shares[cell, 0] = weight * successes[cell]
        effects.shares[cell, 1] = weight * max(trials[cell] - successes[cell], 0.0) * other_odds


@kernel
def add_up(effects: Effects) -> None:
    effects.totals[:] = 0
    for cell, member in enumerate(effects.members):
        effects.totals[member, 0] += effects.shares[cell, 0]
        effects.totals[member, 1] += effects.shares[cell, 1]


@kernel
def widen_outliers(effects: Effects, stake: float) -> None:
    """Raise each member's variance, as far as it may be an outlier like the highest so far.

    A gamma of variance v has a ratio r to its mean two standard deviations out, in the sense of
    its likelihood, at v = (r − 1 − log r) / 2.
    """
    usual, ratio = effects.variance, effects.factors.max() / effects.mean
    extra = max(min((ratio - 1 - math.log(ratio)) / 2, _WIDEST_OUTLIER) - usual, 0.0)
    for member in range(len(effects.totals)):
        successes, exposure = effects.totals[member, 0], effects.totals[member, 1]
        log_factor = gamma_log_evidence(successes, exposure * effects.mean, usual + extra)
        log_factor -= gamma_log_evidence(successes, exposure * effects.mean, usual)
        effects.added[member] = added_variance(log_factor, stake, extra)
        effects.factors[member] = _posterior(effects, member, successes, exposure)[0]


@kernel
def without_cell(effects: Effects, cell: int, part: float) -> tuple[float, float]:
    """Return the factor of a cell's member and its doubt, leaving out a `part` of the cell."""
    member = effects.members[cell]
    successes = effects.totals[member, 0] - part * effects.shares[cell, 0]
    exposure = effects.totals[member, 1] - part * effects.shares[cell, 1]
    return _posterior(effects, member, max(successes, 0.0), max(exposure, 0.0))


@kernel
def doubt_of(effects: Effects, member: int) -> float:
    return _posterior(effects, member, effects.totals[member, 0], effects.totals[member, 1])[1]


@kernel
def with_mean_doubt(effects: Effects, doubt: float) -> float:
    """Add the doubt about the mean of all members, as far as this one still leans on that mean."""
    leaning = min(doubt / effects.variance, 1.0)
    return doubt + effects.mean_doubt * leaning * leaning


@kernel
def _posterior(
    effects: Effects, member: int, successes: float, exposure: float
) -> tuple[float, float]:
    variance = effects.variance + effects.added[member]
    shape = 1 + variance * successes
    return effects.mean * shape / (1 + variance * effects.mean * exposure), variance / shape


@kernel
def _mean_of(totals: Floats, mean: float, variance: float) -> tuple[float, float]:
    """Average the members by credibility, so that the most shown does not speak for them all."""
    successes = exposure = 0.5
    for member in range(len(totals)):
        weight = 1 / (1 + totals[member, 1] * mean * variance)
        successes += weight * totals[member, 0]
        exposure += weight * totals[member, 1]
    return successes / exposure, 1 / successes


@kernel
def _variance_of(totals: Floats, mean: float, variance: float, hyperprior: Hyperprior) -> float:
    total = information = 0.0
    for member in range(len(totals)):
        score, precision = gamma_score(totals[member, 0], totals[member, 1] * mean, variance)
        total += bounded(score, precision, hyperprior)
        information += precision * precision
    return improved(variance, total, information, hyperprior)
