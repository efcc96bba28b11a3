"""An analysis of a range of time has that time's figures, or none."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from betabucket import Features, Hashed, InvalidRequestError, Prior, Segments
from betabucket_server.model.state.timeline import bucket_history
from betabucket_server.model.state.timeline.bins import DAY, HOUR
from tests.replicas import eventually
from tests.servers import START


def show(bandit, context, arm, trials, rate):
    ids = bandit.select_batch([context] * trials, candidates=[arm]).ids
    bandit.update_batch(ids, 1.0 * (np.arange(trials) < rate * trials))


def counts(analysis):
    return {(cell.bucket, cell.arm): cell.trials for cell in analysis.cells if cell.trials}


def codes(analysis):
    return [finding.code for finding in analysis.findings]


@pytest.mark.parametrize(
    ("buckets", "context", "prior"),
    [(Segments(), "new", Prior(1, 1)), (Hashed(["f"], 8), {"f": "x"}, Prior.learned())],
)
def test_each_week_has_its_own_winner(server, client, buckets, context, prior):
    feed = client.create_bandit("feed", ["a", "b", "c"], buckets, prior=prior, half_life=DAY)
    feed.record([context], ["c"], 9000, 9000)  # of no time
    for rates in ((0.4, 0.1), (0.1, 0.4)):
        for arm, rate in zip("ab", rates, strict=True):
            show(feed, context, arm, 500, rate)
        server.live("feed").save_snapshot()
        server.restart(after=7 * DAY)
    feed.retire_arms(["a"])

    first = feed.analysis(context, until=START + DAY)
    second = feed.analysis(since=timedelta(days=8))
    for analysis, winner in ((first, "a"), (second, "b")):
        (bucket,) = analysis.buckets
        assert (bucket.status, bucket.leader, bucket.trials) == ("settled", winner, 1000)
        assert analysis.cells[0].rate == pytest.approx(0.4, abs=0.01)
        assert (sum(analysis.timeline.trials), analysis.summary.updates.applied) == (1000, 1000)
        arms = [(arm.arm, arm.trials, arm.active) for arm in analysis.arms]
        assert arms == [("a", 500, False), ("b", 500, True), ("c", 0, True)]
    assert (second.time_range.since, second.time_range.until) == (START + 6 * DAY, START + 14 * DAY)
    assert feed.analysis().time_range is None


def test_ends_move_out_to_whole_bins_and_the_open_minute_counts(server, client):
    feed = client.create_bandit("feed", ["a"])
    days = datetime(2025, 3, 1, 9, tzinfo=UTC).timestamp() + DAY * np.arange(10)
    feed.record([None] * 10, ["a"] * 10, 10, 1, occurred_at=days)
    show(feed, None, "a", 7, 0)
    march = feed.analysis(since=days[2] + HOUR, until=days[4] - HOUR)
    assert vars(march.time_range) == {
        "since": days[2] - 9 * HOUR,
        "until": days[4] + 15 * HOUR,
        "resolution": DAY,
        "has_every_bucket": True,
    }
    assert march.summary.trials == 30
    assert march.findings[0].title == "This covers 2025-03-03 00:00 UTC to 2025-03-06 00:00 UTC"
    assert feed.analysis(since=timedelta(hours=1)).summary.trials == 7
    empty = feed.analysis(until=days[0] - DAY)
    assert (empty.summary.trials, empty.buckets, codes(empty)[0]) == (0, [], "time_range")
    assert empty.findings[0].title == "This covers the time up to 2025-02-28 09:00 UTC"


@pytest.mark.parametrize(("age", "wait"), [(0, 0), (0, 100 * DAY), (100 * DAY, 0)])
@pytest.mark.one_client
def test_a_range_is_not_fooled_by_the_base_rate_even_within_a_bin(server, client, age, wait):
    feed = client.create_bandit("feed", ["a", "b"])
    times = START - age - HOUR * np.array([7, 7, 3, 3])
    trials = np.array([9000, 1000, 1000, 9000])
    feed.record([None] * 4, list("abab"), trials, trials * [0.1, 0.1, 0.3, 0.3], occurred_at=times)
    server.advance(wait)
    feed.add_arms(["c"])
    server.live("feed").save_snapshot()
    server.restart()
    analysis = feed.analysis(since=timedelta(days=200))
    assert (analysis.summary.successes, analysis.summary.settled) == (pytest.approx(4000), 0)


@pytest.mark.parametrize("buckets", [Segments(), Features(["f"])])
@pytest.mark.one_client
def test_lift_is_that_of_the_range(server, client, buckets):
    feed = client.create_bandit("feed", ["a"], buckets, exploration_ratio=0.5)
    for explored_rate in (0.6, 0.3):
        batch = feed.select_batch([None] * 4000)
        rates = np.where(batch.explored, explored_rate, 0.3)
        feed.update_batch(batch.ids, np.random.default_rng(0).random(4000) < rates)
        server.advance(HOUR)
    assert feed.analysis(until=START + 600).summary.lift.lift == pytest.approx(1, abs=0.2)
    assert feed.analysis(since=START + 600).summary.lift.lift == pytest.approx(0, abs=0.15)


@pytest.mark.one_client
def test_features_give_totals_and_no_winner(client):
    feed = client.create_bandit("feed", ["a", "b"], Features(["f"]))
    feed.record({"f": ["x", "y"]}, ["a", "b"], 1000, [900, 100], occurred_at=START - HOUR)
    analysis = feed.analysis(since=timedelta(days=1))
    assert [(arm.successes, arm.adjusted_rate) for arm in analysis.arms] == [
        (900, None),
        (100, None),
    ]
    assert (analysis.summary.trials, analysis.summary.overall_leader) == (2000, None)
    assert (analysis.buckets, analysis.features) == ([], [])
    assert codes(analysis) == ["time_range", "no_control"]
    with pytest.raises(InvalidRequestError, match="with Features no counts are kept"):
        feed.analysis({"f": "x"}, since=timedelta(days=1))


@pytest.mark.one_client
def test_with_too_many_cells_the_busiest_buckets_are_kept(server, client, monkeypatch):
    monkeypatch.setattr(bucket_history, "CELLS_FOLLOWED", 2)
    feed = client.create_bandit("feed", ["a"])
    for segment, trials in (("x", 30), ("y", 20), ("z", 10)):
        show(feed, segment, "a", trials, 0.5)
    for _ in range(2):  # before the minute has closed, and after
        analysis = feed.analysis(since=START)
        assert counts(analysis) == {("x", "a"): 30, ("y", "a"): 20}
        assert (analysis.summary.trials, analysis.buckets[0].share) == (60, 0.5)
        assert not analysis.time_range.has_every_bucket
        assert analysis.summary.overall_leader is None
        with pytest.raises(InvalidRequestError, match="only for the busiest"):
            feed.analysis("z", since=START)
        server.advance(60)
        feed.record(["x"], ["a"], 1, 0)

    show(feed, "z", "a", 100, 0.5)
    server.live("feed").save_snapshot()
    server.restart(after=60)
    show(feed, "z", "a", 5, 0.5)
    assert counts(feed.analysis(since=START)) == {("x", "a"): 30}
    assert counts(feed.analysis(since=server.clock.time)) == {("z", "a"): 5}


@pytest.mark.one_client
def test_what_is_forgotten_leaves_nothing_to_its_successor(server, client):
    feed = client.create_bandit("feed", ["a", "b"])
    for segment, arm in ("xa", "xb", "yb"):
        show(feed, segment, arm, 10, 0.5)
    server.advance(60)
    show(feed, "x", "b", 1, 0)
    feed.forget_arms(["a"])
    feed.forget_segments(["y"])
    feed.add_arms(["c"])
    show(feed, "x", "c", 3, 0)
    show(feed, "z", "b", 2, 0)
    assert counts(feed.analysis(since=START)) == {("x", "b"): 11, ("x", "c"): 3, ("z", "b"): 2}


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        ({"since": START + DAY}, "since: 2027-01-16 08:00 UTC is in the future"),
        ({"since": timedelta(days=1), "until": timedelta(days=2)}, "is not after since"),
        ({"until": START * 1000}, "milliseconds"),
        ({"since": timedelta(days=-1)}, "a time ago"),
        ({"since": "monday"}, "since: 'monday' is not"),
    ],
)
def test_a_range_that_cannot_be_meant_is_refused(client, ends, message):
    with pytest.raises(InvalidRequestError, match=message):
        client.create_bandit("feed").analysis(**ends)


def test_another_replica_gives_the_same_range(replica, valkey_url):
    feed = replica(valkey_url).client.create_bandit("feed", ["a"])
    show(feed, "x", "a", 10, 0.5)
    other = replica(valkey_url).client.bandit("feed")
    eventually(lambda: counts(other.analysis(since=timedelta(hours=1))) == {("x", "a"): 10})


@pytest.mark.parametrize("shown", [0, 9])
def test_a_range_after_the_loser_was_dropped_does_not_warn_against_the_winner(client, shown):
    feed, times = client.create_bandit("feed", ["a", "b"]), START - DAY * np.array([5, 5, 1, 1])
    counts = [5000, 5000, 10_000, shown], [300, 100, 600, 0]
    feed.record(["x"] * 4, ["a", "b"] * 2, *counts, occurred_at=times)
    finding = feed.analysis(since=timedelta(days=2)).findings[1]
    assert finding.title == "This time alone shows no winner"
    assert finding.detail.startswith("“a” had")


def test_a_range_with_all_of_a_bucket_agrees_with_all_time_within_a_minute_too(server, client):
    feed = client.create_bandit("feed", ["a", "b"])
    for rate, trials in (0.2, (4000, 400)), (0.4, (400, 4000)):
        server.advance(1)
        ids = [
            feed.select_batch(["s"] * n, candidates=[arm]).ids
            for arm, n in zip("ab", trials, strict=True)
        ]
        rewards = np.concatenate([np.arange(n) < rate * n for n in trials])
        feed.update_batch([*ids[0], *ids[1]], 1.0 * rewards)
    recent = feed.analysis(since=timedelta(hours=1))
    assert list(recent.cells) == list(feed.analysis().cells)
    assert (recent.buckets[0].status, recent.summary.overall_settled) == ("learning", False)
