"""The sampler against NumPy's, and against the distribution itself."""

import numpy as np
import pytest
from scipy import special, stats

from betabucket_server.model.choosing import draws

SHAPES = [
    (1, 1),
    (2, 3),
    (1, 40),
    (0.999, 1.001),
    (0.5, 0.5),
    (0.3, 50),
    (50, 0.3),
    (0.01, 1),
    (0.01, 0.01),
    (5, 100),
    (3e7, 1e9),
    (1.5, 1e12),
    (0.01, 1e12),
    (1e12, 1),
    (1e12, 1e12),
]


def ranks_drawn(alphas, betas, seed=0):
    ranks = np.empty(len(alphas), np.int64)
    draws.draw(alphas, betas, ranks, draws.workspace(np.random.default_rng(seed)))
    return ranks


def log_odds(ranks):
    """Read the ranks without rounding a draw to 0 or 1."""
    exponents, mantissas = np.divmod(ranks, 2**48)
    return (exponents - 1023) * np.log(2) + np.log1p(mantissas / 2**48)


def numpy_log_odds(alpha, beta, count):
    random = np.random.default_rng(1)

    def log_gamma(shape):
        return np.log(random.gamma(shape + 1, size=count)) + np.log(random.random(count)) / shape

    return log_gamma(alpha) - log_gamma(beta)


def repeated(alpha, beta, count):
    return ranks_drawn(np.full(count, float(alpha)), np.full(count, float(beta)))


@pytest.mark.parametrize(("alpha", "beta"), SHAPES)
def test_draws_are_distributed_as_numpys(alpha, beta):
    ours = log_odds(repeated(alpha, beta, 200_000))
    assert stats.ks_2samp(ours, numpy_log_odds(alpha, beta, 200_000)).pvalue > 1e-3


@pytest.mark.parametrize(("alpha", "beta"), SHAPES)
def test_the_log_odds_have_their_exact_mean_and_variance(alpha, beta):
    count = 2_000_000
    ours = log_odds(repeated(alpha, beta, count))
    variance = special.polygamma(1, alpha) + special.polygamma(1, beta)
    mean = special.digamma(alpha) - special.digamma(beta)
    assert ours.mean() == pytest.approx(mean, abs=4 * np.sqrt(variance / count))
    assert ours.var() == pytest.approx(variance, rel=0.008, abs=0)


@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (2, 3), (0.5, 7), (5, 100)])
@pytest.mark.parametrize("tail", [1e-4, 1e-2])
def test_both_tails_hold_what_they_should(alpha, beta, tail):
    """With many arms, the tails are what decides."""
    count = 4_000_000
    rates = draws.rates_of(repeated(alpha, beta, count))
    low, high = stats.beta(alpha, beta).ppf([tail, 1 - tail])
    for beyond in (rates < low, rates > high):
        assert beyond.sum() == pytest.approx(count * tail, abs=4 * np.sqrt(count * tail))


def test_cells_of_mixed_shapes_do_not_disturb_one_another():
    alphas, betas = np.tile(np.array(SHAPES, float).T, 30_000)
    drawn = log_odds(ranks_drawn(alphas, betas)).reshape(-1, len(SHAPES))
    for column, (alpha, beta) in zip(drawn.T, SHAPES, strict=True):
        assert stats.ks_2samp(column, numpy_log_odds(alpha, beta, 30_000)).pvalue > 1e-3


@pytest.mark.parametrize("lag", [1, 2, 8, 100, draws.BLOCK])
def test_neighbouring_cells_are_independent(lag):
    rates = draws.rates_of(repeated(1, 1, 1_000_000))
    table, *_ = np.histogram2d(rates[:-lag], rates[lag:], bins=16, range=[(0, 1), (0, 1)])
    assert stats.chi2_contingency(table).pvalue > 1e-3


def test_a_rank_and_its_rate_convert_both_ways():
    rates = np.array([1e-9, 0.01, 0.5, 0.99])
    assert draws.rates_of(draws.ranks_of(rates)) == pytest.approx(rates, rel=1e-9)
    never, always = draws.ranks_of(np.array([1.0, 0.0]))
    drawn = repeated(0.01, 0.01, 10_000)
    assert always < drawn.min() < drawn.max() < never
