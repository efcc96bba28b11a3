"""Evidence loses half its weight in a half-life; the prior and the lifetime totals do not."""

import numpy as np
import pytest

from betabucket import Prior
from tests.service.calls import counts, served, shapes


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a"], prior=Prior(2, 3), half_life=100)


def test_evidence_halves_and_the_prior_and_totals_stay(server, feed):
    feed.record([None], ["a"], 48, 16)
    server.restart(after=200)
    assert shapes(feed) == pytest.approx((2 + 4, 3 + 8))
    assert counts(feed) == (48, 16, 0)


@pytest.mark.parametrize("half_lives", [1000, 100_000])
def test_ancient_evidence_leaves_the_prior_and_learning_goes_on(server, feed, half_lives):
    feed.record([None], ["a"], 1e12, 1e11)
    server.advance(100 * half_lives)
    assert shapes(feed) == (2, 3)
    assert served(feed, 10) == {"a": 10}
    feed.update(feed.select().id, 1)
    assert shapes(feed) == (3, 3)


def test_a_reward_ages_with_its_trial_whenever_it_arrives(server, feed):
    early, late = feed.select_batch(["x", "y"]).ids
    feed.update_batch([early, late], [1, 0])
    server.advance(100)
    feed.update(late, 1)
    assert shapes(feed, context="x") == shapes(feed, context="y") == (2.5, 3)


def test_with_a_window_decay_starts_at_its_close(server, feed):
    feed.configure(attribution_window=20)
    feed.update(feed.select().id, 1)
    server.advance(120.5)
    assert shapes(feed) == pytest.approx((2.5, 3), abs=0.002)


def test_a_new_half_life_applies_from_now_on(server, feed):
    feed.record([None], ["a"], 16, 16)
    for half_life in (100, None, 50):
        feed.configure(half_life=half_life)
        server.advance(100)
    assert shapes(feed) == pytest.approx((2 + 2, 3))


@pytest.mark.one_client
def test_decay_cuts_the_regret_under_drift_to_under_a_quarter(server, client):
    """Five rates, rotated two places every 250 of 1,000 rounds of 1,000 decisions."""
    random, names = np.random.default_rng(0), list("01234")
    bandits = [client.create_bandit("still", names), client.create_bandit("decays", names)]
    bandits[1].configure(half_life=25)
    regrets = np.zeros(2)
    for round in range(1000):
        rates = np.roll([0.02, 0.03, 0.04, 0.05, 0.08], 2 * (round // 250))
        for side, bandit in enumerate(bandits):
            batch = bandit.select_batch([None] * 1000)
            chosen = rates[np.fromiter(map(int, batch.arms), int)]
            bandit.update_batch(batch.ids, 1.0 * (random.random(1000) < chosen))
            regrets[side] += (0.08 - chosen).sum()
        server.clock.time += 1
    assert regrets[1] < regrets[0] / 4, regrets
