"""Heavy tails for the learned prior: finds the cells, buckets and arms that are unlike the rest.

Were all deviations from one distribution, a hundred buckets that agree would make the prior so
strong that the next, with the opposite taste, never tried its own best arm. So a bucket, and a
cell, has a small chance of being an outlier, which deviates as widely as arms do. A Beta cannot be
that mixture; its variance is raised instead, by as much as the evidence favours the outlier.
Likewise a hundred arms that are alike must not rule out that the next is far better.
"""

import math

from betabucket_server.model.arrays.compiler import kernel

OUTLIER_ODDS = 0.005  # before any evidence
NEGLIGIBLE = 1e-4


@kernel
def log_bayes_factor(
    successes: float, trials: float, odds: float, usual: float, extra: float
) -> float:
    """Return the log Bayes factor for a variance about `odds` of usual + extra, against `usual`.

    The likelihood is taken as normal in the log odds, with its precision from midway between the
    counts seen and those due, which keeps it fair for a handful of trials.
    """
    hits, misses = successes + 0.5, max(trials - successes, 0.0) + 0.5
    due_hits, due_misses = trials * odds / (1 + odds) + 0.5, trials / (1 + odds) + 0.5
    gap = math.log(hits * due_misses / (misses * due_hits))
    precision = math.sqrt(hits * misses * due_hits * due_misses) * trials / (trials + 1) ** 2
    near, far = 1 + precision * usual, 1 + precision * (usual + extra)
    return (gap * gap * precision * (1 / near - 1 / far) - math.log(far / near)) / 2


@kernel
def gamma_log_evidence(count: float, expected: float, variance: float) -> float:
    """The log chance of a Poisson count under a gamma prior, less what `variance` does not move."""
    shape = 1 / variance
    arrangements = math.lgamma(count + shape) - math.lgamma(shape) + count * math.log(variance)
    return arrangements - (count + shape) * math.log1p(expected * variance)


@kernel
def outlier_chance(log_factor: float, stake: float) -> float:
    """chance / (1 − chance) = OUTLIER_ODDS · (1 + stake) · exp(log_factor)"""
    return 1 / (1 + math.exp(min(-log_factor, 700.0)) / (OUTLIER_ODDS * (1 + stake)))


@kernel
def added_variance(log_factor: float, stake: float, extra: float) -> float:
    """Return the part of `extra` that a suspected outlier is given for choosing: extra · chance².

    The `stake` is how much traffic there is to lose, against the cost of finding out. So a busy
    bucket is checked in the end however little is suspected, and the check ends itself: agreeing
    evidence lowers the factor. The chance is squared, since widening every prior a little costs
    far more than widening a few priors fully.
    """
    chance = outlier_chance(log_factor, stake)
    return extra * chance * chance if chance * chance > NEGLIGIBLE else 0.0
