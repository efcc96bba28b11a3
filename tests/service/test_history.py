"""Recorded history that says when it happened, and the bins that counts by time are kept in."""

from datetime import UTC, datetime

import numpy as np
import pytest

from betabucket import Features, Hashed, InvalidRequestError, Segments
from betabucket_server.analysis.analyze import analyze
from betabucket_server.model.state.timeline import bins, history
from betabucket_server.model.state.timeline.bins import DAY, HOUR, WEEK
from betabucket_server.service.views.range_view import RangeView
from tests.replicas import eventually
from tests.servers import START


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a", "b"])


@pytest.mark.parametrize("buckets", [Segments(), Hashed(["f"], 4)])
def test_history_ages_from_its_time_and_with_none_from_now(server, client, buckets):
    bandit = client.create_bandit("feed", ["a", "b"], buckets)
    bandit.configure(half_life=DAY)
    times = [datetime.fromtimestamp(START - 2 * DAY, UTC), None, START - 700 * DAY]
    bandit.record([None] * 3, ["a", "b", "b"], 80, 40, occurred_at=times)
    server.restart(after=DAY)
    cells = [(cell.alpha, cell.trials) for cell in bandit.posteriors()]
    assert cells == [(pytest.approx(1 + 5), 80), (pytest.approx(1 + 20), 160)]
    assert bandit.analysis().timeline.trials == [80, 80]


@pytest.mark.one_client
def test_features_believe_the_newer_history(client):
    bandit = client.create_bandit("feed", ["a", "b"], Features(["f"]), half_life=DAY)
    times = START - DAY * np.array([1, 1, 9, 9])
    counts = [1000, 1000, 5000, 5000], [300, 100, 500, 1500]
    bandit.record({"f": ["x"] * 4}, ["a", "b"] * 2, *counts, occurred_at=times)
    means = [cell.rate for cell in bandit.analysis({"f": "x"}).cells]
    assert means == pytest.approx([0.3, 0.1], abs=0.03)


@pytest.mark.one_client
def test_two_years_of_history_are_in_the_timeline_beside_decisions(server, feed):
    times = START - DAY * np.arange(1, 731)
    for _ in range(2):
        feed.record([None] * 730, ["a"] * 730, 10, 1, occurred_at=times, key="once")
    feed.update(feed.select(candidates=["b"]).id, 1)
    server.live("feed").save_snapshot()
    server.restart(after=HOUR)
    timeline = feed.analysis().timeline
    assert (timeline.width, sum(timeline.trials), timeline.trials[1]) == (WEEK, 7301, 70)
    assert {datetime.fromtimestamp(start, UTC).weekday() for start in timeline.starts} == {0}
    assert [(each.arm, sum(each.successes)) for each in timeline.arms] == [("a", 730), ("b", 1)]


@pytest.mark.one_client
def test_bins_widen_to_fit_their_room_and_lose_nothing(server, client, monkeypatch):
    monkeypatch.setattr(history, "_ROOM", 300)
    bandit = client.create_bandit("feed", ["a"])
    bandit.record([None] * 9000, ["a"] * 9000, 2, 1, occurred_at=START - HOUR * np.arange(9000))
    assert server.state("feed").history.by_arm.grid.size <= 300
    assert sum(bandit.analysis().timeline.trials) == 18_000


@pytest.mark.parametrize(
    ("time", "message"),
    [
        (START + HOUR, "in the future"),
        (START * 1000, "not milliseconds"),
        (20_260_131, "before 1990"),
        ("yesterday", "'yesterday' is not"),
    ],
)
def test_a_time_that_cannot_be_right_refuses_the_record(feed, time, message):
    with pytest.raises(InvalidRequestError, match=rf"occurred_at\[1\].*{message}"):
        feed.record([None] * 2, ["a", "b"], 1, 1, occurred_at=[START, time])
    assert not len(feed.posteriors())


@pytest.mark.one_client
def test_only_history_with_a_time_needs_version_2(server, feed):
    database = server.running.registry.store._database
    feed.record([None], ["a"], 1, 1, occurred_at=[None])
    assert database.version == 1
    feed.record([None], ["a"], 1, 1, occurred_at=START)
    assert database.version == 2


def test_replicas_have_the_same_history(replica, valkey_url):
    first, second = replica(valkey_url), replica(valkey_url)
    feed = first.client.create_bandit("feed", ["a"])
    noon = datetime(2024, 2, 29, 12, tzinfo=UTC)
    feed.record([None], ["a"], 5, 1, occurred_at=noon)
    eventually(lambda: second.client.bandit("feed").analysis().timeline.trials == [5])
    assert second.client.bandit("feed").analysis().timeline == feed.analysis().timeline


@pytest.mark.one_client
def test_a_range_is_whole_when_read_in_the_middle_of_a_long_merge(server, feed, monkeypatch):
    for _ in range(3):
        feed.update_batch(feed.select_batch(list("wxyz") * 5).ids, np.ones(20))
        server.advance(60)
    live, seen = server.live("feed"), []

    def read_in_the_pause():
        live.state.__exit__()
        seen.append(analyze(RangeView(live, START, None, lambda: None)).summary.trials)
        live.state.__enter__()

    monkeypatch.setattr(bins, "_CELLS_PER_MERGE", 1)
    monkeypatch.setattr(bins, "give_way", read_in_the_pause)
    server.advance(DAY)
    feed.add_arms(["c"])
    assert seen == [60] * 5  # before each bucket's merge, and the arms'
