"""Position weights are learned, though the best arms stand on top."""

import numpy as np
import pytest

from benchmarks.list_worlds import (
    RANKED,
    SLOTTED,
    World,
    falling,
    play_lists,
    play_rerank,
    play_slot,
)
from betabucket import Client
from tests.servers import LocalServer
from tests.service.calls import pin, shapes
from tests.upgrades.test_fixtures import restore
from tests.upgrades.write_fixture import back_up

pytestmark = pytest.mark.one_client

BOTH_PLACES_ALIKE = [1, 0, 0, 0, 0, 1, 1, 1] * 50  # The first guess is that the second weighs half.


def ids_of(pages):
    return [id for ids in pages.ids for id in ids]


def weights(feed):
    return [each.weight for each in feed.analysis().positions]


def test_lists_earn_nearly_the_most_and_arms_read_true_wherever_they_stood(client):
    run = play_lists(client, World(falling(3, 1.5), 8, (0.03, 0.2)), "learned", 60_000, seed=1)
    assert run.late_clicks > 0.985
    assert run.rate_error < 0.2
    assert run.weight_error < 0.1


def test_rerank_puts_the_best_story_first_only_with_weights(client):
    world = RANKED["1/place, the best story, 3 explored"]
    assert play_rerank(client, world, "learned", 20_000, seed=1).mean() < 1.5
    assert play_rerank(client, world, "equal", 5000, seed=1).mean() > 9.5


def test_a_story_under_protected_places_is_not_buried_while_their_weights_are_in_doubt(client):
    world = RANKED["1/place, the best story, 4 protected"]
    assert np.median(play_rerank(client, world, "learned", 20_000, seed=1)) == 5


def test_no_coin_keeps_a_lone_arm_from_the_first_place(client):
    feed = client.create_bandit("feed", ["a"], protected_slots=0)
    for _ in range(2):
        pages = feed.rerank_batch([None] * 100, list("xya"), scores=[0, 0, 0], weight=1)
        feed.update_batch(ids_of(pages), 1)
    assert pages.positions == [[1]] * 100


def test_shuffling_all_but_ends_once_places_are_seen_to_be_alike(client):
    feed, random = client.create_bandit("feed", list("abc")), np.random.default_rng(0)
    pin(feed, {"a": 0.6, "b": 0.3, "c": 0.1})

    def shuffled_share():
        pages = feed.select_top_batch([None] * 600, 3)
        feed.update_batch(ids_of(pages), np.repeat(random.random(600) < 0.5, 3))
        return np.mean([arms != list("abc") for arms in pages.arms])

    before_rewards, at_first, *_, at_last = (shuffled_share() for _ in range(10))
    assert before_rewards == 0
    assert at_first > 0.3
    assert at_last < 0.03


def test_a_story_in_the_slot_reads_its_true_rate(client):
    rate, _ = play_slot(client, SLOTTED["1/place, fixed"], "learned", 30_000, seed=1)
    assert rate == pytest.approx(0.06, rel=0.2)


def test_an_order_that_never_changes_is_not_taken_for_attention(server, client):
    rates, random = {"a": 0.6, "b": 0.3, "c": 0.1}, np.random.default_rng(0)
    feed = client.create_bandit("feed", list(rates))
    pin(feed, rates)
    assert feed.select_top_batch([None] * 100, 3).arms == [list(rates)] * 100
    for _ in range(8):
        pages = feed.select_top_batch([None] * 500, 3)
        chances = [rates[arm] for arms in pages.arms for arm in arms]
        feed.update_batch(ids_of(pages), random.random(1500) < chances)
    learned = weights(feed)
    assert learned == pytest.approx([1, 1, 1], abs=0.05)
    server.live("feed").save_snapshot()
    server.restart()
    assert weights(feed) == learned
    feed.configure(position_weights="equal")
    feed.configure(position_weights=None)
    assert weights(feed) == []


def test_one_slot_is_said_to_be_a_guess_and_several_are_compared(client):
    feed = client.create_bandit("feed", ["a"], protected_slots=0)

    def show(slot, clicks):
        pages = feed.rerank_batch([None] * 2000, list("wxyz"), slot=slot)
        feed.update_batch(ids_of(pages), np.arange(2000) < clicks)

    show(4, 200)
    assert shapes(feed) == pytest.approx((201, 451))
    assert any("slot is assumed" in each.title for each in feed.analysis().findings)
    show(1, 500)
    first, fourth = feed.analysis().positions
    assert (first.weight, fourth.position) == (1, 4)
    assert fourth.low < 0.4 < fourth.high < 0.5


def test_the_second_draw_uses_up_no_exposures(client):
    feed = client.create_bandit("feed", ["a", "b"], graduate_after=100)
    feed.update_batch(ids_of(feed.select_top_batch([None] * 20, 2)), 1)
    assert sum(map(len, feed.select_top_batch([None] * 90, 2).arms)) == 160


def test_a_replica_that_missed_the_first_list_counts_it_and_learns_the_same(replica, valkey_url):
    one, other = replica(valkey_url), replica(valkey_url)
    feed = one.client.create_bandit("feed", ["a", "b"])
    there = other.client.bandit("feed")
    other.deaf = True
    for _ in range(2):
        ids = ids_of(feed.select_top_batch([None] * 200, 2))
        assert there.update_batch(ids, BOTH_PLACES_ALIKE).counts == {"applied": 400}
        feed.posteriors()
    assert weights(feed) == weights(there) == pytest.approx([1, 1], abs=0.25)
    assert shapes(feed) == shapes(there)


def test_a_backup_keeps_the_weights_and_what_open_decisions_weighed(server, client, tmp_path):
    feed = client.create_bandit("feed", ["a", "b"])
    ids = ids_of(feed.select_top_batch([None] * 200, 2))
    feed.update_batch(ids, BOTH_PLACES_ALIKE)
    restore(back_up(server.address), tmp_path / "restored")
    with LocalServer(tmp_path / "restored") as restored, Client(restored.address) as other:
        copy = other.bandit("feed")
        assert weights(copy) == weights(feed) == pytest.approx([1, 1], abs=0.25)
        assert shapes(copy) == shapes(feed)
        copy.retract(ids)
        assert shapes(copy) == pytest.approx((1, 1))
