"""Small seeded forms of the benchmark's worlds, through a server."""

import numpy as np
import pytest

from benchmarks import feature_worlds as worlds
from benchmarks.feature_players import play, served
from benchmarks.features import locked_on, lost

pytestmark = pytest.mark.one_client


def arms_chosen(client, world, seed, features=True):
    with served(client, world, f"run-{seed}", features) as player:
        return play(world, player, seed)


def regret(client, worlds_by_seed, features=True):
    runs = enumerate(worlds_by_seed)
    return sum(lost(world, arms_chosen(client, world, seed, features)) for seed, world in runs)


def test_features_that_are_all_noise_cost_less_than_one_bucket_does_again(client):
    noise = [worlds.noise(seed, decisions=40_000) for seed in range(3)]
    assert regret(client, noise) < 2 * regret(client, noise, features=False)


def test_a_user_id_costs_under_a_tenth(client):
    clicks = [worlds.clicks(seed, decisions=40_000) for seed in range(3)]
    with_ids = [worlds.with_user_ids(world, seed) for seed, world in enumerate(clicks)]
    assert regret(client, with_ids) < 1.1 * regret(client, clicks)


def test_it_learns_the_exclusive_or_of_two_features_among_four(client):
    world = worlds.exclusive_or(0, decisions=50_000)
    assert (arms_chosen(client, world, 0) == world.rates.argmax(axis=1))[-2000:].mean() > 0.9


def test_new_arms_suit_their_readers_before_any_reward(client):
    world = worlds.topics(0, decisions=30_000)
    arms = arms_chosen(client, world, 0)[-1000:]
    assert arms.min() >= 60
    assert (arms % 3 == world.named["f0"][-1000:].astype(int)).mean() > 0.75


def test_the_benchmark_tells_a_run_that_is_locked_on():
    world = worlds.exclusive_or(0, decisions=5000)
    assert not locked_on(world, world.rates.argmax(axis=1))
    assert locked_on(world, np.where(world.named["f2"] == "0", *np.argsort(world.rates).T))
