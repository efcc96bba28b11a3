"""Long jobs end, and leave others their turn. benchmarks/housekeeping.py times them."""

import threading
from itertools import count

import numpy as np
import pytest

from betabucket import Features, Prior
from betabucket_server.model.arrays import grid
from betabucket_server.model.format.decisions import DECISION
from betabucket_server.model.format.records import BLOCK_BITS, REVISION
from betabucket_server.model.pausing import Pace
from betabucket_server.model.state import bandit as folding
from betabucket_server.model.state import saving, segments
from betabucket_server.model.state.counts.planes import PENDING, TRIALS
from betabucket_server.model.state.decisions import ledger
from betabucket_server.service import refitting
from betabucket_server.service.journaling import guard
from betabucket_server.service.journaling.clock import Clock
from tests.valkey_servers import wait_until

pytestmark = pytest.mark.one_client


def test_a_start_ends_though_more_falls_due_while_it_works(server, client):
    names = [f"feed-{number}" for number in range(3)]
    for name in names:
        # Its arm is kept by the earlier horizon, so there is a sweep to do every half second.
        feed = client.create_bandit(name, ["a"], forget_after=20, update_horizon=1e6)
        feed.retire_arms(["a"])
        feed.configure(update_horizon=1)
    readings = count(server.clock() + 100)
    server.options["clock"] = Clock(lambda: next(readings))
    server.restart()
    assert [len(client.bandit(name).arms()) for name in names] == [1, 1, 1]


def test_idle_segments_go_a_share_at_a_time_and_those_in_use_stay(server, client, monkeypatch):
    monkeypatch.setattr(folding, "SEGMENTS_FORGOTTEN_PER_TICK", 100)
    monkeypatch.setattr(segments, "_BLOCKS_PER_STEP", 1)
    feed = client.create_bandit("feed", ["a"], forget_after=100, update_horizon=10)
    users = [f"user-{number}" for number in range(2000)]
    feed.record(users, ["a"] * 2000, 1, 1)
    server.advance(60)
    feed.select_batch(users[::300])
    server.live("feed").save_snapshot()
    server.restart(after=60)
    assert [cell.bucket for cell in feed.posteriors()] == users[::300]


def test_a_select_is_answered_in_the_middle_of_a_long_update(server, client, monkeypatch):
    feed = client.create_bandit("feed", ["a", "b"], Features(["f"]))
    ids = feed.select_batch({"f": ["x"] * 100}).ids
    pause, arms = guard.Guard.pause, []

    def select_in_the_pause(state):
        monkeypatch.setattr(guard.Guard, "pause", pause)
        state.__exit__()
        arms.append(feed.select({"f": "x"}).arm)
        state.__enter__()

    monkeypatch.setattr(guard, "_TURN", 0)
    monkeypatch.setattr(guard.Guard, "pause", select_in_the_pause)
    assert feed.update_batch(ids, np.arange(100) % 2).counts == {"applied": 100}
    assert arms in (["a"], ["b"])


@pytest.fixture
def in_every_pause(monkeypatch):
    """Make the fold pause wherever it may, and call a function then, with the lock held."""

    def call(function):
        monkeypatch.setattr(guard.Guard, "pauses", lambda _: function)

    return call


def test_an_arm_leaves_the_pool_before_its_cells_go(server, client, in_every_pause):
    feed = client.create_bandit("feed", ["a", "b"])
    feed.record([None, None], ["a", "b"], 100, [50, 1])
    arms, pools = server.state("feed").arms, set()
    in_every_pause(lambda: pools.add(tuple(arms.names[arms.active])))
    feed.forget_arms(["b"])
    assert pools == {("a",)}


def test_no_pause_shows_a_trial_as_neither_pending_nor_learned(
    server, client, in_every_pause, monkeypatch
):
    monkeypatch.setattr(grid, "PIECE", 4)
    feed = client.create_bandit("feed", ["a"], attribution_window=60)
    cells, totals = server.state("feed").cells.grid, []
    users = (f"user-{number}" for number in count())
    while server.state("feed").cells.grid.size < 500 or not cells.watchers:
        feed.select_batch([next(users) for _ in range(10)])
    in_every_pause(lambda: totals.append(sum(trials_and_pending(each) for each in cells.pieces())))
    server.advance(200)
    assert set(totals) == {cells.size}


def trials_and_pending(piece):
    return piece.values[[TRIALS, PENDING]].sum()


def test_the_ledger_can_be_read_while_it_grows_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(ledger, "_BLOCKS_PER_STEP", 2)
    decisions, revisions = np.zeros(20, DECISION), np.zeros(1, REVISION)
    decisions["serial"], decisions["tag"], decisions["deadline"] = np.arange(20) << BLOCK_BITS, 1, 9
    growing, expiries = ledger.Ledger(), set()

    def grow():
        for known in range(20):
            gains = growing.mark_shown(decisions[: known + 1], revisions, known, shown=True)
            assert gains.exposures.tolist() == [0] * known + [1]

    Pace(lambda: expiries.add(growing.next_expiry())).run(grow)
    assert expiries == {9}


def test_a_model_that_is_saved_in_many_parts_comes_back_whole(server, client, monkeypatch):
    monkeypatch.setattr(saving, "_PART_BYTES", 20_000)
    feed = client.create_bandit("feed", ["a", "b"], Features(["f"]))
    feed.record({"f": [str(row % 90) for row in range(900)]}, ["a", "b"] * 450, 5, 1)
    before = server.state("feed").features.estimator.save()
    parts = dict(server.live("feed").copy_state().encoded())
    assert "estimator-cells/0" in parts
    np.testing.assert_equal(saving.load(parts).features.estimator.save(), before)


def test_a_large_bandits_fit_does_not_hold_up_a_small_ones(server, client, monkeypatch):
    fitted, release = [], threading.Event()

    def refit(live):
        fitted.append(live.name)
        if live.name == "large":
            release.wait(60)

    monkeypatch.setattr(refitting, "_QUEUE_CELLS", (2, 10))
    large, small = (
        client.create_bandit(name, ["a"], prior=Prior.learned()) for name in ("large", "small")
    )
    large.record(list("xyz"), ["a"] * 3, 1, 1)
    server.advance(0)
    monkeypatch.setattr(refitting, "refit", refit)
    try:
        large.record(["x"], ["a"], 1, 1)
        wait_until(lambda: "large" in fitted)
        small.record(["x"], ["a"], 1, 1)
        wait_until(lambda: "small" in fitted)
    finally:
        release.set()
