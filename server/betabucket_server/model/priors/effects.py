"""One side of the learned prior's table: a factor on the odds for each arm, or for each bucket.

The factors of a side are drawn from one gamma distribution, whose mean and variance are estimated
too. So a factor's posterior is (shape + successes) / (rate + exposure), and leaving a cell out of
it is a subtraction.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import Floats, Int32s
from betabucket_server.model.priors.variance import Guess, bounded, gamma_score, improved


class Cells(NamedTuple):
    trials: Floats
    successes: Floats
    base_odds: float  # of them all together; the factors are relative to it


class Effects(NamedTuple):
    """What is believed of the members of a side: its arms, or its buckets."""

    mean: float
    mean_doubt: float  # A doubt is the relative variance of an estimate.
    variance: float
    factors: Floats  # [members]
    totals: Floats  # [members, 2]: successes and exposure
    members: Int32s  # [cells]: whose each cell is
    shares: Floats  # [cells, 2]: what each cell put into its member's totals


@kernel
def unknown_effects(members: Int32s, count: int, guess: Guess) -> Effects:
    totals, shares = np.zeros((count, 2)), np.zeros((len(members), 2))
    return Effects(1.0, 0.0, guess.variance, np.ones(count), totals, members, shares)


@kernel
def refined(
    side: Effects, other: Effects, cells: Cells, cell_variance: float, guess: Guess
) -> Effects:
    """Fit one side with the other held still. The arrays of `side` are written over.

    A cell's counts are discounted by 1 + n·p·(1 − p)·`cell_variance`: however much traffic it has,
    it is only one example of its arm and of its bucket. Exposure is failures × odds rather than
    trials × rate, which makes the fixed point that of a logistic model at any click rate.
    """
    trials, successes, base_odds = cells
    totals, shares = side.totals, side.shares
    totals[:] = 0
    for cell, member in enumerate(side.members):
        other_odds = base_odds * other.factors[other.members[cell]]
        odds = other_odds * side.factors[member]
        miss = 1 / (1 + odds)
        weight = miss / (1 + trials[cell] * odds * miss * miss * cell_variance)
        shares[cell, 0] = weight * successes[cell]
        shares[cell, 1] = weight * max(trials[cell] - successes[cell], 0.0) * other_odds
        totals[member, 0] += shares[cell, 0]
        totals[member, 1] += shares[cell, 1]

    mean, mean_doubt, variance = side.mean, side.mean_doubt, side.variance
    for _ in range(2):
        mean, mean_doubt = _mean_of(totals, mean, variance)
        variance = _variance_of(totals, mean, variance, guess)
    fitted = Effects(mean, mean_doubt, variance, side.factors, totals, side.members, shares)
    for member in range(len(totals)):
        side.factors[member] = _posterior(fitted, totals[member, 0], totals[member, 1])[0]
    return fitted


@kernel
def without_cell(side: Effects, cell: int, part: float) -> tuple[float, float]:
    """Return the factor of a cell's member and its doubt, leaving out a `part` of the cell."""
    member = side.members[cell]
    successes = side.totals[member, 0] - part * side.shares[cell, 0]
    exposure = side.totals[member, 1] - part * side.shares[cell, 1]
    return _posterior(side, max(successes, 0.0), max(exposure, 0.0))


@kernel
def doubt_of(side: Effects, member: int) -> float:
    return _posterior(side, side.totals[member, 0], side.totals[member, 1])[1]


@kernel
def _posterior(side: Effects, successes: float, exposure: float) -> tuple[float, float]:
    shape = 1 + side.variance * successes
    return side.mean * shape / (1 + side.variance * side.mean * exposure), side.variance / shape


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
def _variance_of(totals: Floats, mean: float, variance: float, guess: Guess) -> float:
    total = information = 0.0
    for member in range(len(totals)):
        score, precision = gamma_score(totals[member, 0], totals[member, 1] * mean, variance)
        total += bounded(score, precision, guess)
        information += precision * precision
    return improved(variance, total, information, guess)
