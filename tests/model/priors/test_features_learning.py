"""Small seeded forms of the worlds that `Features` must do well in."""

from dataclasses import replace

import numpy as np

from benchmarks import feature_worlds as worlds
from benchmarks.features import locked_on
from betabucket_server.model.priors.features.codes import Layout, number_codes
from betabucket_server.model.priors.features.estimator import Estimator


def play(world, raised=False):
    """Return the arm chosen at each decision. If `raised`, each reward follows a 0."""
    named = [np.unique(each, return_inverse=True)[1] + 1 for each in world.named.values()]
    columns = named + [number_codes(each) for each in world.numbers.values()]
    codes = np.array(columns, np.uint32).reshape(len(columns), len(world.rates)).T
    slots = tuple(range(len(columns)))
    layout = Layout(slots, tuple(slot >= len(named) for slot in slots))
    estimator, random, chosen = Estimator(), np.random.default_rng(0), []
    if world.arm_features:
        tags = np.array([list(each.values()) for each in world.arm_features])
        numbered = np.unique(tags, return_inverse=True)[1].reshape(tags.shape) + 1
        estimator.describe_arms(np.arange(len(tags)), numbered.astype(np.uint32))
    for start in range(0, len(codes), world.batch):
        rows, rates = codes[start : start + world.batch], world.rates[start : start + world.batch]
        offered, zeros = np.flatnonzero(~np.isnan(rates[0])), np.zeros(len(rows))
        arms = offered[random.beta(*estimator.shapes(layout, rows, offered, 0.0)).argmax(axis=1)]
        won = random.random(len(rows)) < rates[np.arange(len(rows)), arms]
        estimator.learn(layout, rows, arms, zeros + 1, zeros if raised else won, zeros)
        if raised:
            estimator.learn(layout, rows[won], arms[won], zeros[won], zeros[won] + 1, zeros[won])
        chosen.append(arms)
    return np.concatenate(chosen)


def losses(world, **options):
    chosen = play(world, **options)
    return np.nanmax(world.rates, axis=1) - world.rates[np.arange(len(chosen)), chosen]


def test_features_that_are_noise_cost_little():
    noisy = [worlds.noise(seed, 40_000) for seed in range(12)]
    one_bucket = sum(losses(replace(world, named={})).sum() for world in noisy)
    assert sum(losses(world).sum() for world in noisy) < 2 * one_bucket


def test_features_that_matter_beat_one_bucket_even_with_user_ids_or_raised_rewards():
    world = worlds.clicks(0, 60_000)
    one_bucket = losses(replace(world, named={})).sum()
    assert losses(worlds.with_user_ids(world, 0)).sum() < 0.6 * one_bucket
    assert losses(world, raised=True).sum() < 0.7 * one_bucket


def test_an_exclusive_or_is_found_among_features_with_many_values():
    assert (losses(worlds.exclusive_or(0, 20_000, others=(50, 200)))[-2000:] == 0).mean() > 0.9


def test_an_exclusive_or_is_mostly_found_among_twenty_features():
    ends = [losses(worlds.exclusive_or(seed, others=(2,) * 18))[-2000:] for seed in range(5)]
    assert (np.array(ends) == 0).mean() > 0.72


def test_an_arm_that_leads_from_the_start_does_not_hide_what_suits_each_audience():
    world = worlds.clicks(3, 60_000)
    assert not locked_on(world, play(world))


def test_an_arm_that_started_badly_is_tried_until_what_the_model_left_out_shows():
    misled = [worlds.false_start(seed) for seed in range(6)]
    assert not any(locked_on(world, play(world)) for world in misled)


def test_new_arms_start_with_the_readers_of_their_topic():
    world = worlds.topics(0, 30_000)
    suited = play(world)[-1000:] % 3 == world.named["f0"][-1000:].astype(int)
    assert suited.mean() > 0.75


def test_raw_numbers_are_cut_whatever_their_scale():
    world = worlds.curves(0, 40_000)
    assert losses(world)[-5000:].sum() < 0.5 * losses(replace(world, numbers={}))[-5000:].sum()


def test_a_worse_arm_that_joins_as_the_base_rate_rises_is_not_crowned():
    shares = [play(worlds.late_arm(seed, 60_000))[-5000:].mean() for seed in range(6)]
    assert np.mean(shares) < 0.2
