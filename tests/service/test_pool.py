"""Arms come and go without disturbing one another, graduate, and are forgotten."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import pytest

from betabucket import ConflictError, Prior, Segments
from tests.service.calls import arms_by_name, counts, pin, served, shapes, states


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a", "b"])


def test_a_new_arm_starts_at_its_prior_and_disturbs_no_other(feed):
    feed.record(list("xxyy"), list("abab"), 10, [1, 2, 3, 4])
    before = feed.posteriors()
    feed.add_arms(["c"])
    feed.add_arms(["a"], prior=Prior(9, 9))
    assert feed.posteriors() == before
    assert shapes(feed, "c", "x") == shapes(feed, "c", "y") == (1, 1)


def test_a_retired_arm_is_still_credited_and_never_served(feed):
    ids = feed.select_batch([None] * 2, candidates=[["a"], ["b"]]).ids
    feed.retire_arms(["a"])
    assert feed.update_batch(ids, 1).statuses == ["applied", "applied"]
    assert counts(feed, "a") == counts(feed, "b") == (1, 1, 0)
    assert served(feed, 100) == served(feed, 100, candidates=["a", "b"]) == {"b": 100}


def test_only_a_paused_arm_comes_back(feed):
    feed.pause_arms(["a"])
    feed.retire_arms(["b"])
    feed.add_arms(["a", "b"])
    feed.pause_arms(["b"])
    with pytest.raises(ConflictError) as refusal:
        feed.resume_arms(["a", "b"])
    assert refusal.value.rows == [1]
    assert states(feed) == {"a": "paused", "b": "retired"}
    feed.resume_arms(["a"])
    assert served(feed, 10) == {"a": 10}


def test_an_arm_inherits_nothing_from_a_forgotten_one(server, feed):
    feed.configure(attribution_window=10)
    feed.record([None], ["a"], 10, 5)
    id = feed.select(candidates=["a"]).id
    feed.forget_arms(["a"])
    feed.add_arms(["a"])
    assert feed.update(id, 1) == "unknown"
    server.advance(11)
    assert len(feed.posteriors()) == 0
    assert arms_by_name(feed)["a"].first_shown_at is None


@pytest.mark.parametrize("settings", [{}, {"graduate_after": 9}, {"attribution_window": 60}])
def test_an_arm_remembers_when_it_was_added_first_shown_and_first_rewarded(
    server, client, settings
):
    start, feed = server.clock(), client.create_bandit("feed", ["a"], **settings)
    for reward in (0, 1, 1):
        server.advance(10)
        id = feed.select().id
        server.advance(1)
        feed.update(id, reward)
    server.restart()
    (arm,) = feed.arms()
    times = arm.added_at, arm.first_shown_at, arm.first_rewarded_at
    assert times == (start, start + 10, start + 22)


@pytest.mark.parametrize("window", [None, 30 * 86_400])
def test_a_large_batch_shows_a_new_arm_no_more_than_its_exposures(client, window):
    feed = client.create_bandit("feed", ["a", "b"], graduate_after=50, attribution_window=window)
    batch = feed.select_batch([f"user-{row % 7}" for row in range(1000)])
    assert Counter(batch.arms) == {"a": 50, "b": 50, None: 900}
    assert states(feed) == {"a": "graduated", "b": "graduated"}


def test_lists_from_many_threads_do_not_overshoot_the_exposures(client):
    feed = client.create_bandit("feed", map(str, range(400)), graduate_after=10)
    with ThreadPoolExecutor(6) as threads:
        pages = threads.map(lambda _: feed.select_top_batch([None] * 400, 2).arms, range(6))
        shown = Counter(chain.from_iterable(chain.from_iterable(pages)))
    assert max(shown.values()) == 10
    assert shown == Counter({arm.name: arm.exposures for arm in feed.arms()})


@pytest.mark.parametrize("window", [None, 60])
def test_with_ignored_silence_only_reported_showings_are_exposures(client, window):
    settings = {"graduate_after": 3, "silence": "ignore", "attribution_window": window}
    feed = client.create_bandit("feed", ["a"], **settings)
    ids = [feed.select().id for _ in range(5)]
    (arm,) = feed.arms()
    assert (arm.state, arm.exposures, arm.first_shown_at) == ("active", 0, None)
    feed.update_batch([ids[0], ids[0], ids[1]], [0, 1, 0])
    assert states(feed) == {"a": "active"}
    feed.update(ids[2], 0)
    assert states(feed) == {"a": "graduated"}


def test_an_arm_is_not_served_from_the_moment_that_it_is_too_old(server, feed):
    feed.configure(max_arm_age=100)
    pin(feed, {"a": 0.9})
    server.advance(99.999)
    feed.add_arms(["young"])
    assert "a" in served(feed, 100)
    server.running.upkeep.stop()
    server.clock.time += 0.001
    assert served(feed, 50) == served(feed, 50, candidates=["a", "young"]) == {"young": 50}
    assert states(feed) == {"a": "graduated", "b": "graduated", "young": "active"}


def test_the_feed_gives_each_graduate_once_in_order_across_restarts(server, feed):
    feed.configure(graduate_after=4, prior=Prior(1, 9))
    start = feed.graduates()
    assert start.arms == []
    feed.update_batch(feed.select_batch(list("xxyy"), candidates=["b"]).ids, [1, 0, 1, 0])
    first = feed.graduates(start.cursor)
    assert [(a.name, a.exposures, a.alpha, a.beta) for a in first.arms] == [("b", 4, 3, 11)]
    feed.forget_arms(["b"])
    server.live("feed").save_snapshot()
    server.restart()
    feed.add_arms(["c"])
    for arm in "ca":
        served(feed, 4, candidates=[arm])
    second = feed.graduates(first.cursor)
    assert [arm.name for arm in second.arms] == ["c", "a"]
    assert feed.graduates(second.cursor).arms == []


def test_arms_that_aged_while_the_server_was_down_graduate_oldest_first(server, feed):
    feed.configure(max_arm_age=100)
    server.advance(10)
    feed.forget_arms(["a"])
    feed.add_arms(["younger"])
    server.restart(after=1000)
    assert [arm.name for arm in feed.graduates().arms] == ["b", "younger"]


def test_arms_that_left_are_forgotten_but_never_while_an_id_can_be_updated(server, client):
    feed = client.create_bandit("feed", ["a", "b"], forget_after=10, update_horizon=100)
    id = feed.select(candidates=["a"]).id
    feed.configure(update_horizon=1)
    feed.retire_arms(["a"])
    feed.pause_arms(["b"])
    server.advance(100)
    assert feed.update(id, 1) == "applied"
    server.advance(5)
    assert states(feed) == {"b": "paused"}


def test_idle_segments_are_forgotten_and_those_that_only_select_are_kept(server, feed):
    feed.configure(forget_after=100, update_horizon=10)  # Neither knew the longer horizon.
    feed.record(["idle", "busy"], ["a", "a"], 5, 1)
    kept = []
    for _ in range(4):
        server.advance(33)
        feed.select("busy")
        kept.append(len(feed.posteriors()))
    assert kept == [2, 2, 2, 1]
    assert counts(feed, context="busy") == (5, 1, 0)


def test_declared_segments_are_never_idle(server, client):
    feed = client.create_bandit("feed", ["a"], Segments(["x"]), forget_after=1, update_horizon=1)
    feed.record(["x"], ["a"], 5, 1)
    server.advance(1000)
    assert counts(feed, context="x") == (5, 1, 0)


def test_endless_turnover_takes_bounded_room(server, client):
    feed = client.create_bandit("feed", graduate_after=2, forget_after=5, update_horizon=5)
    for turn in range(40):
        names = [f"{turn}-{number}" for number in range(10)]
        feed.add_arms(names)
        feed.update_batch(feed.select_batch(names * 2).ids, 1)
        server.advance(5)
    state = server.state("feed")
    assert max(state.arms.count, state.segments.count, state.cells.grid.index.count) <= 30


@pytest.mark.one_client
def test_a_bandit_with_nothing_to_forget_yet_writes_nothing(server, client):
    feed = client.create_bandit("feed", ["a", "b"], forget_after=20, update_horizon=1000)
    feed.select("user")
    feed.retire_arms(["b"])
    written = server.state("feed").now.sequence
    for _ in range(9):
        server.advance(100)
    assert server.state("feed").now.sequence == written
    server.advance(200)
    assert (len(server.state("feed").segments), states(feed)) == (0, {"a": "active"})
