"""A bandit that had a record and took it back is compared with one that never had it."""

import numpy as np
import pytest

from betabucket import ConflictError, Features, Hashed, NotFoundError, Segments
from betabucket_server.model.settings import DAY
from tests.service.calls import counts, rates_in

KEPT = {"key": "wrong", "keep_key": True}


@pytest.mark.one_client
@pytest.mark.parametrize("hashed", [False, True])
def test_no_trace_is_left_under_decay_or_in_the_timeline(server, client, hashed):
    buckets, x = (Hashed(["country"], 4), {"country": "DE"}) if hashed else (Segments(), "x")
    both = [client.create_bandit(name, ["a", "b"], buckets, half_life=DAY) for name in "fg"]
    start = server.clock()
    server.advance(DAY)
    rows = [x] * 4, ["a", "b", "a", "b"], [1000, 500, 800, 1], [900, 2.5, 700, 0.5]
    wrong = {"occurred_at": [start - 3 * DAY, start - DAY, start + 60, None], "values": 50, **KEPT}

    def go_on(half_life):
        for feed in both:
            times = [start - DAY, None]
            feed.record([x] * 2, ["a", "b"], 100, [5, 20], occurred_at=times, values=[40, 90])
            feed.configure(half_life=half_life)
        server.advance(DAY / 2)

    go_on(2 * DAY)
    both[0].record(*rows, **wrong)
    go_on(None)
    server.live("f").save_snapshot()
    server.restart(after=60)
    assert [both[0].record(*rows, **wrong, undo=True) for _ in range(2)] == [True, False]
    server.advance(120)

    undone, clean = (feed.posteriors() for feed in both)
    for column in ("alphas", "betas", "trials", "successes", "values"):
        assert getattr(undone, column) == pytest.approx(getattr(clean, column), rel=1e-9)
    for times in ({}, {"since": start - 5 * DAY, "until": start + DAY}):
        undone, clean = (feed.analysis(x, **times) for feed in both)
        assert undone.timeline == clean.timeline
        for column in ("trials", "successes", "probability_best"):
            found, expected = (each.cells.columns[column] for each in (undone, clean))
            assert found == pytest.approx(expected, abs=0.01, nan_ok=True)


def test_rows_are_taken_from_where_they_went(client):
    feed = client.create_bandit("feed", ["a", "b", "c"], Segments(["us"], other="rest"))
    rows = ["de"] * 3, ["a", "b", "c"], [10, 20, 30], 1
    feed.record(*rows, **KEPT)
    for old, new in [("a", "swap"), ("b", "a"), ("swap", "b")]:
        feed.rename_arm(old, new)
    feed.reset_arms("c")
    feed.configure(buckets=Segments(["us", "de"], other="rest"))
    feed.record(["de", "fr"] * 3, list("aabbcc"), 100, 5)
    feed.record(*rows, **KEPT, undo=True)
    assert [(row.trials, row.successes) for row in feed.posteriors()] == [(100, 5)] * 6


def test_only_what_was_recorded_can_be_taken_back(server, client):
    feed = client.create_bandit("feed", ["a", "b"])
    with pytest.raises(NotFoundError, match="nothing was recorded"):
        feed.record([None], ["a"], 10, 1, **KEPT, undo=True)
    feed.record([None], ["a"], 10, 1, **KEPT)
    for arm, trials in [("a", 9), ("b", 10)]:
        with pytest.raises(ConflictError):
            feed.record([None], [arm], trials, 1, **KEPT, undo=True)
    server.state("feed").outcomes.record_receipts.clear()  # as in a snapshot of that release
    with pytest.raises(ConflictError, match=r"release 0\.1\.0"):
        feed.record([None], ["a"], 10, 1, **KEPT, undo=True)
    assert counts(feed) == (10, 1, 0)


@pytest.mark.one_client
@pytest.mark.parametrize("wrong_trials", [10, 100])
def test_features_are_learned_afresh_only_after_a_record_that_misled(server, client, wrong_trials):
    feed = client.create_bandit("feed", buckets=Features(["country"]))
    feed.add_arms(["a", "b"], features=[{"topic": "sport"}, {}])
    cells = {"country": ["DE", "DE", "FR", "FR"]}, ["a", "b"] * 2

    def rates():
        return np.concatenate([rates_in(feed, {"country": country}) for country in ("DE", "FR")])

    true = np.array([0.3, 0.1, 0.2, 0.2])
    traffic = {"country": cells[0]["country"] * 25}, cells[1] * 25, 80, 80 * np.tile(true, 25)
    feed.record(*traffic)
    wrong = *cells, wrong_trials, wrong_trials * np.array([0, 0.9, 0.9, 0.1])
    feed.record(*wrong, **KEPT)
    feed.record(*wrong, **KEPT, undo=True)
    server.restart()
    assert feed.analysis().summary.trials == 8000
    by_arm = np.array([0.25, 0.15] * 2)
    assert rates() == pytest.approx(true if wrong_trials == 10 else by_arm, abs=0.02)
    feed.record(*traffic)
    assert rates() == pytest.approx(true, abs=0.02)
    assert feed.arms()[0].features == {"topic": "sport"}
