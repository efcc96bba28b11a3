"""What `betabucket load` makes of what it saw."""

import pickle
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from betabucket._wire.contexts import ContextColumns
from betabucket_cli.connection import Connection
from betabucket_cli.load.acknowledgements import Acknowledgements, Updates
from betabucket_cli.load.audit import Counts, audit
from betabucket_cli.load.measures import Latencies, Tally
from betabucket_cli.load.plan import Plan
from betabucket_cli.load.schedule import Schedule
from betabucket_cli.load.traffic import Traffic
from betabucket_cli.load.wire import Wire

PLAN = Plan(duration=10, rate=1000, batch_size=60_000, processes=2, buckets=3, click_rate=0.25)


@pytest.fixture
def bandit(client):
    return client.create_bandit("load", ["a", "b"])


@pytest.fixture
def wire(server, bandit):
    with closing(Wire(Connection(server.address), bandit.name)) as connected:
        yield connected


def ten_updates(wire):
    arms, ids = wire.select(ContextColumns(10, ["0"] * 10))
    return Updates([("0", arm) for arm in arms], ids, [1.0, 0.0] * 5)


def test_updates_with_no_answer_count_once_whether_or_not_they_were_stored(server, client, wire):
    updates, acknowledgements = ten_updates(wire), Acknowledgements(wire)
    wire.update(updates.ids[:4], updates.rewards[:4])
    server.stop()
    acknowledgements.unanswered(updates)
    server.start()
    tally = acknowledgements.close(patience=60)
    result = audit(client, "load", tally)
    assert (result.verdict, result.counted, tally.resent) == ("passed", Counts(10, 5), 10)


def test_updates_that_never_get_an_answer_are_not_guessed(server, client, wire):
    updates, acknowledgements = ten_updates(wire), Acknowledgements(wire)
    wire.update(updates.ids[:4], updates.rewards[:4])
    server.stop()
    acknowledgements.unanswered(updates)
    tally = acknowledgements.close(patience=0)
    server.start()
    assert (tally.unresolved, tally.trials.total()) == (10, 0)
    assert audit(client, "load", tally).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("trials", "successes", "unresolved", "verdict"),
    [
        ({"a": 5}, {"a": 2}, 0, "passed"),
        ({"a": 6}, {"a": 2}, 0, "failed"),
        ({"a": 4}, {"a": 2}, 0, "failed"),
        ({"a": 5}, {"a": 3}, 0, "failed"),
        ({"b": 5}, {"b": 2}, 0, "failed"),
        ({"a": 6}, {"a": 2}, 1, "failed"),
        ({"a": 4}, {"a": 2}, 1, "inconclusive"),
    ],
)
def test_the_audit_compares_every_cell(client, bandit, trials, successes, unresolved, verdict):
    bandit.record(["0"], ["a"], [5], [2])
    by_cell = [Counter({("0", arm): n for arm, n in each.items()}) for each in (trials, successes)]
    assert audit(client, "load", Tally(*by_cell, unresolved=unresolved)).verdict == verdict


def test_a_lost_bandit_fails_and_an_empty_run_does_not_pass(client, bandit):
    assert audit(client, "gone", Tally()).verdict == "failed"
    assert audit(client, "load", Tally()).verdict == "inconclusive"


def test_rounds_that_were_never_sent_are_all_counted_with_their_wait():
    start = time.monotonic() - 60
    schedule = Schedule(PLAN, start, process=1)
    assert schedule.claim() is None
    overdue, counts = zip(*schedule.unsent(start + 12), strict=True)
    assert sum(counts) == 5000
    assert (max(overdue), min(overdue)) == pytest.approx((12, 2), abs=0.02)


def test_percentiles_survive_the_journey_between_processes():
    total = Latencies()
    for half in (range(1, 1001), range(1001, 2001), ()):
        latencies = Latencies()
        for milliseconds in half:
            latencies.record(milliseconds / 1000)
        total += pickle.loads(pickle.dumps(latencies))
    expected = {"p50": 1000, "p99": 1980, "p99.9": 1998, "max": 2000}
    assert total.milliseconds() == pytest.approx(expected, rel=0.002)


def test_percentiles_keep_three_digits_from_a_microsecond_to_a_day():
    microseconds = np.geomspace(1, 86_400e6, 50_000).round()
    latencies = Latencies()
    for each in microseconds.tolist():
        latencies.record(each / 1e6, count=3)
    exact = np.quantile(microseconds / 1000, [0.5, 0.99, 0.999, 1], method="inverted_cdf")
    assert list(latencies.milliseconds().values()) == pytest.approx(exact, rel=0.001)


@pytest.mark.parametrize(("skew", "shares"), [(0, [1 / 3] * 3), (1, [6 / 11, 3 / 11, 2 / 11])])
def test_traffic_has_the_skew_and_click_rate_asked_for(skew, shares):
    contexts, rewards = Traffic(replace(PLAN, skew=skew), seed=1).batch()
    segments = contexts.segments
    assert [segments.count(name) / 60_000 for name in "012"] == pytest.approx(shares, abs=0.01)
    assert sum(rewards) / 60_000 == pytest.approx(0.25, abs=0.01)
