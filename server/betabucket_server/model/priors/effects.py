"""The main effects in the learned prior: a factor on the odds for each arm, or for each bucket.

The factors of one kind come from a gamma distribution with mean m and relative variance v, which
are estimated too. A member (an arm, or a bucket) whose cells add up to s successes and an exposure
of e then has

    factor = m · (1 + v·s) / (1 + v·m·e)        doubt = v / (1 + v·s)

where the doubt is the factor's relative variance. Leaving a cell out is a subtraction from s and e.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import Floats, Int32s
from betabucket_server.model.priors.variance import Hyperprior, bounded, gamma_score, improved


class Evidence(NamedTuple):
    trials: Floats
    successes: Floats
    base_odds: float  # of them all together; the factors are relative to it


class Effects(NamedTuple):
    """What is believed of all the arms, or of all the buckets."""

    mean: float
    mean_doubt: float
    variance: float
    factors: Floats  # [members]
    totals: Floats  # [members, 2]: successes and exposure
    members: Int32s  # [cells]: whose each cell is
    shares: Floats  # [cells, 2]: what each cell put into its member's totals


@kernel
def unknown(members: Int32s, count: int, hyperprior: Hyperprior) -> Effects:
    totals, shares = np.zeros((count, 2)), np.zeros((len(members), 2))
    return Effects(1.0, 0.0, hyperprior.variance, np.ones(count), totals, members, shares)


@kernel
def refined(
    effects: Effects, other: Effects, cells: Evidence, cell_variance: float, hyperprior: Hyperprior
) -> Effects:
    """Fit one kind of effect with the other held still. The arrays of `effects` are written over.

    A cell's counts are discounted by 1 + n·p·(1 − p)·`cell_variance`: however much traffic it has,
    it is only one example of its arm and of its bucket. Exposure is failures × odds rather than
    trials × rate, which makes the fixed point that of a logistic model at any click rate.
    """
    trials, successes, base_odds = cells
    totals, shares = effects.totals, effects.shares
    totals[:] = 0
    for cell, member in enumerate(effects.members):
        other_odds = base_odds * other.factors[other.members[cell]]
        odds = other_odds * effects.factors[member]
        miss = 1 / (1 + odds)
        weight = miss / (1 + trials[cell] * odds * miss * miss * cell_variance)
        shares[cell, 0] = weight * successes[cell]
        shares[cell, 1] = weight * max(trials[cell] - successes[cell], 0.0) * other_odds
        totals[member, 0] += shares[cell, 0]
        totals[member, 1] += shares[cell, 1]

    mean, mean_doubt, variance = effects.mean, effects.mean_doubt, effects.variance
    for _ in range(2):
        mean, mean_doubt = _mean_of(totals, mean, variance)
        variance = _variance_of(totals, mean, variance, hyperprior)
    fitted = Effects(mean, mean_doubt, variance, effects.factors, totals, effects.members, shares)
    for member in range(len(totals)):
        effects.factors[member] = _posterior(fitted, totals[member, 0], totals[member, 1])[0]
    return fitted


@kernel
def without_cell(effects: Effects, cell: int, part: float) -> tuple[float, float]:
    """Return the factor of a cell's member and its doubt, leaving out a `part` of the cell."""
    member = effects.members[cell]
    successes = effects.totals[member, 0] - part * effects.shares[cell, 0]
    exposure = effects.totals[member, 1] - part * effects.shares[cell, 1]
    return _posterior(effects, max(successes, 0.0), max(exposure, 0.0))


@kernel
def doubt_of(effects: Effects, member: int) -> float:
    return _posterior(effects, effects.totals[member, 0], effects.totals[member, 1])[1]


@kernel
def _posterior(effects: Effects, successes: float, exposure: float) -> tuple[float, float]:
    shape = 1 + effects.variance * successes
    factor = effects.mean * shape / (1 + effects.variance * effects.mean * exposure)
    return factor, effects.variance / shape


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
