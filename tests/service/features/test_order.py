"""Features learns the same rates in whatever order a caller sends the outcomes."""

import numpy as np
import pytest

from betabucket import Features

RATES = [0.2, 0.05, 0.05, 0.2]  # of the arms "a" and "b" on iOS, then on the web


@pytest.fixture
def campaign(client):
    """A new bandit, and the ids of its decisions that were and were not clicked."""
    feed = client.create_bandit("feed", ["a", "b"], Features(["device", "country"]))
    random = np.random.default_rng(0)
    devices, countries = random.choice(["ios", "web"], 4000), random.integers(5, size=4000)
    batch = feed.select_batch({"device": devices, "country": countries})
    suits = (devices == "ios") == (np.array(batch.arms) == "a")
    clicked, ids = random.random(4000) < np.where(suits, 0.2, 0.05), np.array(batch.ids)
    return feed, ids[clicked].tolist(), ids[~clicked].tolist()


def rates(feed):
    contexts = ({"device": device, "country": 1} for device in ("ios", "web"))
    return [row.mean for context in contexts for row in feed.posteriors(context)]


def one_sorted_call(server, feed, clicked, rest):
    feed.update_batch(clicked + rest, [1] * len(clicked) + [0] * len(rest))


def zeros_then_clicks(server, feed, clicked, rest):
    feed.update_batch(rest, 0)
    feed.update_batch(clicked, 1)


def clicks_then_zeros(server, feed, clicked, rest):
    feed.update_batch(clicked, 1)
    feed.update_batch(rest, 0)


def all_zero_then_raised_after_a_snapshot(server, feed, clicked, rest):
    feed.update_batch(clicked + rest, 0)
    server.live("feed").save_snapshot()
    server.restart()
    feed.update_batch(clicked, 1)


def clicks_trickle_in(server, feed, clicked, rest):
    feed.update_batch(clicked + rest, 0)
    server.advance(300)
    for start in range(0, len(clicked), 5):
        feed.update_batch(clicked[start : start + 5], 1)
        server.advance(100)
    server.advance(86_400)


ORDERS = [one_sorted_call, zeros_then_clicks, clicks_then_zeros]
ORDERS += [all_zero_then_raised_after_a_snapshot, clicks_trickle_in]


@pytest.mark.parametrize("send", ORDERS)
def test_outcomes_that_come_sorted_teach_the_true_rates(server, campaign, send):
    feed, clicked, rest = campaign
    send(server, feed, clicked, rest)
    assert rates(feed) == pytest.approx(RATES, rel=0.4)


def test_zeros_that_no_click_follows_are_counted_at_once_and_learned_in_ten_minutes(
    server, campaign
):
    feed, clicked, rest = campaign
    feed.update_batch(clicked + rest, 0)
    assert feed.posteriors().trials.sum() == 4000
    at_first = max(rates(feed))
    server.advance(601)
    assert max(rates(feed)) < at_first / 5 < 0.06


def test_clicks_that_come_after_all_waiting_do_not_run_away(server, campaign):
    feed, clicked, rest = campaign
    feed.update_batch(clicked + rest, 0)
    server.advance(601)
    feed.update_batch(clicked, 1)
    assert max(rates(feed)) < 0.9


def test_zeros_that_are_raised_a_moment_later_teach_what_the_final_rewards_would(client):
    feed = client.create_bandit("feed", ["a", "b"], Features(["device", "country"]))
    random = np.random.default_rng(0)
    for _ in range(30):
        devices = random.choice(["ios", "web"], 20)
        batch = feed.select_batch({"device": devices, "country": [1] * 20})
        suits = (devices == "ios") == (np.array(batch.arms) == "a")
        feed.update_batch(batch.ids, 0)
        feed.update_batch(np.array(batch.ids)[suits], 1)
    a_on_ios, _, _, b_on_web = rates(feed)
    assert min(a_on_ios, b_on_web) > 0.9
