"""Estimates how much rates differ, from counts that a bandit chose to collect.

A variance here is relative, that of a log odds. The usual moment estimates are biased for a
bandit, which stops showing what began badly. Each score below is instead the posterior
expectation of a polynomial whose prior expectation is zero, so it is unbiased under any rule for
stopping. The polynomial is the second orthogonal one of the prior, so an error in the mean does
not move it, to first order.
"""

import math
from typing import NamedTuple

from betabucket_server.model.arrays.compiler import kernel

SMALLEST_VARIANCE = 1e-5
LARGEST_VARIANCE = 8.0


class Hyperprior(NamedTuple):
    """What is assumed of a variance before there is evidence. It counts as one more member."""

    variance: float
    vagueness: float  # the variance of that member's measurement
    outlier: float  # No member counts as further out than this many variances.
    caution: float  # An estimate of zero is taken as √(caution / 8) standard errors.


@kernel
def beta_score(
    successes: float, trials: float, odds: float, variance: float
) -> tuple[float, float]:
    """Return the score for the variance of a Beta prior, and the precision that the counts have.

    The score's expectation is precision² × (true variance − `variance`).
    """
    miss = 1 / (1 + odds)
    rate = odds * miss
    strength = 1 / (variance * rate * miss)
    shift = (successes - trials * rate) / (strength + trials)
    moment = shift * shift + (rate + shift) * (miss - shift) / (strength + trials + 1)
    expected = 2 * (miss - rate) / (strength + 2) * shift + rate * miss / (strength + 1)
    return (moment - expected) * strength * strength, trials / (strength + trials) / variance


@kernel
def gamma_score(count: float, expected: float, variance: float) -> tuple[float, float]:
    """The limit of `beta_score` for rare successes: a Poisson count under a gamma prior."""
    damping = 1 / (1 + expected * variance)
    residual = count - expected
    score = residual * residual - count - expected * variance * (expected + 2 * residual)
    return score * damping * damping, expected * damping


@kernel
def bounded(score: float, precision: float, hyperprior: Hyperprior) -> float:
    """Keep a single outlier from setting the variance of all."""
    return min(score, hyperprior.outlier * (precision + 1))


@kernel
def improved(variance: float, score: float, information: float, hyperprior: Hyperprior) -> float:
    """Take one step of Fisher scoring, from the members' summed scores and squared precisions.

    An estimate that cannot be told from zero comes out as a part of its standard error, since a
    bandit that wrongly believes in no differences would not look for any.
    """
    weight = 1 / (variance + hyperprior.vagueness) ** 2
    information += weight
    estimate = variance + (score + weight * (hyperprior.variance - variance)) / information
    positive = (estimate + math.sqrt(estimate * estimate + hyperprior.caution / information)) / 2
    stepped = min(max(positive, variance / 8), 4 * variance + 0.05)
    return min(max(stepped, SMALLEST_VARIANCE), LARGEST_VARIANCE)
