"""Attribution windows, withdrawal, and a clock that steps back."""

import numpy as np
import pytest

from betabucket_server.model.state.counts import windows
from betabucket_server.model.state.decisions.outcomes import CELLS_PER_TICK
from tests.service.calls import counts, select_as, shapes, withdraw

DAY = 86_400


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a"], attribution_window=100, update_horizon=1000)


@pytest.mark.parametrize("window", [1, 19.9, 100, 30 * DAY])
@pytest.mark.parametrize("offset", [0, 0.499])
def test_a_window_closes_no_sooner_than_its_length_and_soon_after(server, client, window, offset):
    feed = client.create_bandit("feed", ["a"], attribution_window=window)
    server.advance(offset)
    feed.update(feed.select_batch([None] * 3).ids[0], 1)
    server.advance(window - 0.001)
    assert counts(feed) == (0, 0, 3)
    assert shapes(feed) == (1, 1)
    server.advance(max(window * 0.05, 1))
    assert counts(feed) == (3, 1, 0)


def test_ignored_silence_counts_only_what_was_reported_as_shown(server, feed):
    feed.configure(silence="ignore")
    feed.update_batch(feed.select_batch([None] * 10).ids[:3], [0, 0, 1])
    assert counts(feed) == (0, 0, 3)
    server.advance(105)
    assert counts(feed) == (3, 1, 0)


def test_a_reward_is_late_from_the_moment_that_the_window_ends(server, feed):
    first, second = feed.select_batch([None] * 2).ids
    server.advance(100)
    assert feed.update(first, 1) == "applied"
    server.advance(0.001)
    assert feed.update(second, 1) == "late"
    server.advance(5)
    assert counts(feed) == (2, 1, 0)


def test_a_reward_from_inside_the_window_mends_a_failure_until_the_horizon(server, feed):
    shown_at, ids = server.clock(), feed.select_batch([None] * 3).ids
    server.advance(1100)
    assert counts(feed) == (3, 0, 0)
    times = [shown_at + 100, shown_at + 101]
    assert feed.update_batch(ids[:2], 1, occurred_at=times).statuses == ["applied", "late"]
    server.advance(5)
    assert feed.update(ids[2], 1, occurred_at=shown_at + 1) == "late"
    assert counts(feed) == (3, 1, 0)


def test_windows_that_closed_while_the_server_was_down_are_settled_at_its_start(server, feed):
    feed.update(feed.select_batch([None] * 4).ids[0], 1)
    server.restart(after=DAY)
    assert server.state("feed").arms.table["trials"][0] == 4  # before any call asks
    assert counts(feed) == (4, 1, 0)


def test_a_decision_keeps_the_window_and_silence_that_it_was_made_under(server, feed):
    held = feed.select_batch([None] * 2).ids
    feed.configure(attribution_window=None, silence="ignore")
    feed.update_batch([held[0], feed.select().id], 1)
    assert counts(feed) == (1, 1, 2)
    server.advance(105)
    assert counts(feed) == (3, 2, 0)


def test_a_reward_does_not_overtake_its_trial_while_a_large_window_closes(server, feed):
    shown_at, rows = server.clock(), 2 * CELLS_PER_TICK + 10
    ids = feed.select_batch([f"user-{row}" for row in range(rows)]).ids
    server.running.upkeep.stop()
    server.clock.time += 105
    server.live("feed").tick_if_due()
    feed.update_batch(ids, 1, occurred_at=shown_at + 1)
    server.live("feed").save_snapshot()
    server.restart()
    cells = feed.posteriors()
    assert len(cells) == rows
    assert {*cells.trials, *cells.successes, *(cells.pending + 1)} == {1}


def test_a_backlog_of_rewards_is_not_searched_once_for_each_closed_window(
    server, feed, monkeypatch
):
    ids, times = [], []
    for _ in range(20):
        ids.append(feed.select().id)
        times.append(server.clock())
        server.advance(20)
    searched, distinct = [], windows._distinct

    def noting(*arguments):
        searched.extend(found := distinct(*arguments))
        return found

    monkeypatch.setattr(windows, "_distinct", noting)
    feed.update_batch(ids, 1, occurred_at=times)
    assert counts(feed) == (15, 15, 5)
    assert np.min(searched) > server.clock()


@pytest.mark.parametrize("wait", [0, 60])
@pytest.mark.parametrize("horizon", [1, DAY])
def test_a_withdrawn_decision_is_no_failure(server, feed, wait, horizon):
    feed.configure(attribution_window=1, update_horizon=horizon)
    select_as(server, feed, "lost", ["default"] * 5)
    server.restart(after=wait)
    withdraw(server, feed, "lost", rows=[0, 1])
    withdraw(server, feed, "lost", rows=[1, 2])
    server.advance(2)
    assert counts(feed) == (2, 0, 0)
    assert feed.arms()[0].exposures == 2


def test_a_withdrawal_may_overtake_its_call(server, feed):
    withdraw(server, feed, "slow")
    select_as(server, feed, "slow", ["default"] * 5)
    assert counts(feed) == (0, 0, 0)


def test_a_withdrawal_leaves_a_decision_that_was_reported(server, feed):
    feed.update(select_as(server, feed, "lost", ["default"] * 2).ids[0], 1)
    withdraw(server, feed, "lost")
    server.advance(105)
    assert counts(feed) == (1, 1, 0)


def test_withdrawing_a_row_takes_back_its_whole_list(server, feed):
    feed.add_arms(["b"])
    select_as(server, feed, "lost", ["x", "y"], top=2)
    withdraw(server, feed, "lost", rows=[0])
    assert [(row.bucket, row.pending) for row in feed.posteriors()] == [("y", 1), ("y", 1)]


@pytest.mark.parametrize("restart", [False, True])
def test_windows_close_once_and_on_time_after_the_clock_steps_back(server, feed, restart):
    closed = feed.select().id
    server.advance(105)
    ids = feed.select_batch([None] * 2).ids
    (server.restart if restart else server.advance)(-3600)
    assert counts(feed) == (1, 0, 2)
    assert feed.update_batch([closed, ids[0]], 1).statuses == ["late", "applied"]
    feed.select()
    server.advance(99)
    assert counts(feed) == (1, 0, 3)
    server.advance(6)
    assert counts(feed) == (4, 1, 0)


def test_evidence_does_not_grow_when_the_clock_steps_back(server, client):
    feed = client.create_bandit("feed", ["a"], half_life=10)
    feed.record([None], ["a"], 8, 8)
    server.advance(10)
    assert shapes(feed) == (5, 1)
    server.advance(-3600)
    assert shapes(feed) == (5, 1)
