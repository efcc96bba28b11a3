"""Short forms of `benchmarks.prior_truth`."""

import numpy as np
import pytest

from benchmarks.prior_truth import claims_in, last_arms_share
from benchmarks.prior_worlds import Run, World, late_arm
from betabucket_cli.simulation.rates import LogitRates
from betabucket_server.model.settings import Prior
from betabucket_server.service import reading


def test_intervals_and_chances_are_about_right():
    claims = claims_in(World(30, 6, LogitRates(0.1, 0.4, 0.4, 0.4), periods=9), runs=20)
    assert 0.92 < claims.covered.mean() < 0.98
    likely = claims.chances > 0.6
    assert claims.best[likely].mean() == pytest.approx(claims.chances[likely].mean(), abs=0.05)


@pytest.mark.parametrize("buckets", [1, 1000])
def test_a_worse_arm_that_joins_as_the_base_rate_rises_does_not_take_the_traffic(buckets):
    assert last_arms_share(late_arm(buckets), runs=3).mean() < 0.2


def test_a_better_arm_that_joins_as_the_base_rate_falls_takes_the_traffic():
    assert last_arms_share(late_arm(200, 0.05, before=0.08), runs=3).mean() > 0.7


def test_under_a_fixed_prior_serving_stays_textbook_and_is_fooled():
    run = Run(late_arm(1), seed=0, prior=Prior(1, 1)).play()
    assert run.shown[-1, 1] > 900
    cells = reading.all_posteriors(run.live, 0, "")
    trials, successes, _ = cells.counts
    assert cells.alphas == pytest.approx(1 + successes)
    assert cells.betas == pytest.approx(1 + trials - successes)


@pytest.mark.parametrize(
    ("world", "variance"),
    [
        (World(60, 6, LogitRates(0.2, 0.1, 0.3, 0.3), periods=30, half_life=5), 0.09),
        (World(60, 6, LogitRates(0.4, 0.1, 0.3, 0.2), 10, 500, concentration=10), 0.04),
    ],
    ids=["decay", "fractional rewards"],
)
def test_buckets_are_not_pooled_more_than_they_are_alike(world, variance):
    found = []
    for seed in range(6):
        with Run(world, seed).play().live.state as (bandit, _):
            belief = bandit.priors.belief(bandit.settings.prior, np.zeros(1, int), np.zeros(1, int))
        found.append(belief.fit.untempered.cell_variance)
    assert 0.5 < np.mean(found) / variance < 1.5  # From plain counts it is under a tenth.
