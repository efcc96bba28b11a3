"""Declaring and configuring bandits, and where their contexts fall."""

from concurrent.futures import ThreadPoolExecutor

import mmh3
import pytest

from betabucket import ConflictError, Hashed, InvalidRequestError, NotFoundError, Prior, Segments
from tests.service.calls import counts, shapes, states


def test_every_process_may_declare_a_bandit_at_once(client):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda arm: client.create_bandit("feed", ["a", arm]), "bcdefghi"))
    assert sorted(states(client.bandit("feed"))) == list("abcdefghi")


def test_a_declaration_may_give_the_first_settings_or_those_in_force(client):
    client.create_bandit("feed", half_life=10).configure(half_life=20)
    for half_life in (10, 20):
        assert client.create_bandit("feed", half_life=half_life).info().settings.half_life == 20
    with pytest.raises(ConflictError, match=r"half_life is 20\.0, not 30"):
        client.create_bandit("feed", ["new"], half_life=30)
    with pytest.raises(ConflictError, match="buckets"):
        client.create_bandit("feed", ["new"], Segments(["x"]), half_life=10)
    assert client.bandit("feed").arms() == []


def test_a_deleted_bandit_is_gone_for_good(server, client):
    feed, _ = client.create_bandit("feed"), client.create_bandit("kept")
    client.delete_bandit("feed")
    with pytest.raises(NotFoundError):
        feed.select()
    server.restart()
    assert client.list_bandits() == ["kept"]


def test_a_new_prior_keeps_the_counts_and_spares_an_arms_own(client):
    feed = client.create_bandit("feed", ["a"])
    feed.add_arms(["own"], prior=Prior(5, 6))
    feed.record([None] * 2, ["a", "own"], 10, 4)
    assert feed.configure(prior=Prior(2, 20)).version == 2
    assert feed.configure(prior=Prior(2, 20)).version == 2
    assert (shapes(feed), shapes(feed, "own")) == ((6, 26), (9, 12))


def test_two_operators_cannot_overwrite_each_other_unknowingly(client):
    first, second = client.create_bandit("feed"), client.bandit("feed")
    first.configure(max_arm_share=0.5)
    second.configure(half_life=60)
    with pytest.raises(ConflictError, match="max_arm_share"):
        second.configure(max_arm_share=0.3, half_life=5)
    settings = second.info().settings
    assert (settings.max_arm_share, settings.half_life) == (0.5, 60)
    assert second.configure(max_arm_share=0.3).settings.max_arm_share == 0.3


def test_no_count_is_lost_while_settings_change_under_traffic(server, client):
    feed = client.create_bandit("feed", ["a"])

    def traffic():
        for _ in range(30):
            feed.update_batch(feed.select_batch([None] * 10).ids, 1)

    with ThreadPoolExecutor(2) as threads:
        running = [threads.submit(traffic) for _ in range(2)]
        for turn in range(30):
            feed.configure(attribution_window=[None, 5][turn % 2], half_life=turn + 1)
            feed.configure(silence=["failure", "ignore"][turn % 3 == 0])
    assert [each.result() for each in running] == [None, None]
    server.advance(6)
    assert counts(feed) == (600, 600, 0)


def test_undeclared_segments_are_refused_or_go_to_the_other(client):
    strict = client.create_bandit("strict", ["a"], Segments(["new"]))
    with pytest.raises(InvalidRequestError) as refusal:
        strict.select_batch(["new", "nwe", None])
    assert refusal.value.rows == [1, 2]
    lenient = client.create_bandit("lenient", ["a"], Segments(["new"], other="rest"))
    assert lenient.select_batch(["new", "nwe", None]).buckets == ["new", "rest", "rest"]


def test_buckets_are_independent(client):
    feed = client.create_bandit("feed", ["a"])
    feed.update(feed.select("ann").id, 1)
    assert (shapes(feed, context="ann"), shapes(feed, context="bob")) == ((2, 1), (1, 1))


def test_the_hash_is_unsigned(client):
    feed = client.create_bandit("feed", ["a"], Hashed(["word"], 1000))
    assert feed.bucket_of({"word": "foo"}) == feed.select({"word": "foo"}).bucket == 784


def test_the_hash_sees_values_in_the_order_of_their_names_and_keeps_them_apart(client):
    count, seed = 2**31 - 1, 2**32 - 1
    feed = client.create_bandit("feed", ["a"], Hashed(["y", "x"], count, seed=seed))
    for context, text in [
        ({"x": 1, "y": "é"}, "1\x1fé"),
        ({"y": "é", "x": 1.0}, "1\x1fé"),
        ({"x": "ab", "y": "c"}, "ab\x1fc"),
        ({"x": "a", "y": "bc"}, "a\x1fbc"),
        ({"y": True}, "\x1ftrue"),
        (None, "\x1f"),
    ]:
        assert feed.bucket_of(context) == mmh3.hash(text.encode(), seed, False) % count


def test_memory_goes_only_to_buckets_that_have_been_seen(server, client):
    feed = client.create_bandit("feed", map(str, range(1000)), Hashed(["user"], 1_000_000))
    feed.update_batch(feed.select_batch({"user": range(100)}).ids, 1)
    assert server.state("feed").cells.grid.nbytes < 100_000
