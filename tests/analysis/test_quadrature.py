import numpy as np
import pytest
from scipy.special import betainc

from betabucket_server.analysis.judging.quadrature import compare


def one_bucket(alphas, betas):
    return compare(np.array([0, len(alphas)]), np.array(alphas, float), np.array(betas, float))


def test_one_success_against_nothing_is_two_to_one():
    chances, losses = one_bucket([2, 1], [1, 1])
    assert chances == pytest.approx([2 / 3, 1 / 3], abs=1e-6)
    assert losses == pytest.approx([1 / 12, 1 / 4], abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_random_cases_agree_with_a_million_draws(seed):
    random = np.random.default_rng(seed)
    arms = random.integers(2, 6)
    trials = np.round(10 ** random.uniform(0, 6, arms))
    successes = random.binomial(trials.astype(int), 10 ** random.uniform(-3, -0.05))
    alphas, betas = successes + 0.5, trials - successes + 0.5
    draws = random.beta(alphas, betas, (1_000_000, arms))
    regrets = draws.max(axis=1, keepdims=True) - draws

    chances, losses = one_bucket(alphas, betas)
    assert chances == pytest.approx((regrets == 0).mean(axis=0), abs=0.002)
    assert (abs(losses - regrets.mean(axis=0)) <= regrets.std(axis=0) / 200 + 1e-7).all()


@pytest.mark.parametrize("arms", [2, 10, 500])
def test_skewed_posteriors_match_a_closed_form(arms):
    """The highest of Beta(aᵢ, 1) variables is Beta(Σa, 1), and is the i-th with chance aᵢ / Σa."""
    random = np.random.default_rng(arms)
    for _ in range(50):
        alphas = 10 ** random.uniform(-2, random.uniform(-1.5, 3), arms)
        total = alphas.sum()
        chances, losses = one_bucket(alphas, np.ones(arms))
        assert chances == pytest.approx(alphas / total, abs=1e-4)
        assert losses == pytest.approx(total / (total + 1) - alphas / (alphas + 1), abs=1e-4)


def test_a_needle_beside_any_other_shape_wins_by_that_shapes_distribution():
    random = np.random.default_rng(0)
    for _ in range(500):
        trials, rate = 10 ** random.uniform(10, 12), random.uniform(0.001, 0.999)
        alpha, beta = 10 ** random.uniform(-2, 3, 2)
        chances, _ = one_bucket([trials * rate, alpha], [trials * (1 - rate), beta])
        assert chances[0] == pytest.approx(betainc(alpha, beta, rate), abs=1e-4)


@pytest.mark.parametrize("huge", [1e7, 1e12])
def test_rates_near_0_or_1_compare_as_gamma_variables(huge):
    for first, second in 10 ** np.random.default_rng(0).uniform(-2, 2, (100, 2)):
        expected = pytest.approx(betainc(first, second, 0.5), abs=1e-4)
        assert one_bucket([huge, huge], [first, second])[0][0] == expected
        assert one_bucket([first, second], [huge, huge])[0][1] == expected


def test_the_most_extreme_shapes_give_probabilities():
    shapes = [0.01, 1, 1e6, 1e12, 1e15]
    cells = [(alpha, beta) for alpha in shapes for beta in shapes]
    for first in cells:
        assert one_bucket(*zip(first, first, strict=True))[0] == pytest.approx([0.5, 0.5])
        for second in cells:
            chances, losses = one_bucket(*zip(first, second, strict=True))
            assert chances.sum() == pytest.approx(1)
            assert (chances >= 0).all()
            assert ((losses >= 0) & (losses <= 1)).all()


def test_buckets_are_compared_apart_and_may_be_empty():
    chances, losses = compare(np.array([0, 1, 1, 3]), np.array([5.0, 1, 2]), np.ones(3))
    assert chances == pytest.approx([1, 1 / 3, 2 / 3], abs=1e-6)
    assert losses[0] == 0
