"""Servers of the last release on one Valkey are replaced one at a time, under traffic."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

from betabucket import Client, Hashed, Prior, Segments, UpdateStatus
from betabucket_server.journal.fair_lock import FairLock
from tests.upgrades.released_replica import ReleasedReplica
from tests.valkey_servers import wait_until

ARMS = ["a", "b", "c", "d"]
CENTURY = 100 * 365 * 86_400  # a half-life that moves no count by more than the tolerances
BANDITS = {
    "open": {"half_life": CENTURY},
    "closing": {"buckets": Segments(["0", "1"], other="rest"), "attribution_window": 1},
    "hashed": {"buckets": Hashed(["f"], 8), "prior": Prior.learned()},
}
OUTLASTS_THE_TEST = 3600
ROUNDS_PER_STAGE = 2  # at least, so that one begins and ends within the stage


class Caller:
    """Sends one bandit every kind of write, and keeps count of what was acknowledged."""

    def __init__(self, bandit):
        self.bandit = bandit
        self.rounds = self.counted = self.successes = 0
        self.turn = FairLock()
        # With a window a decision is pending from the start, and its reward counts at the close.
        window = bandit.info().settings.attribution_window
        self._windowed, self.closes = window is not None, window not in (None, OUTLASTS_THE_TEST)
        self._earlier = []  # ids from the last round, perhaps of a server that has since gone

    def contexts(self, count):
        names = [str((self.rounds + row) % 5) for row in range(count)]
        return {"f": names} if isinstance(self.bandit.buckets, Hashed) else names

    def keep_calling(self, stop):
        while not stop.wait(0.05):
            with self.turn:
                self._decide_and_reward()
                self._manage()
                self.rounds += 1

    def select(self, through):
        ids = through.select_batch(self.contexts(6)).ids
        self.counted += len(ids) * self._windowed
        return ids

    def reward(self, ids, through, again_through):
        """Only a window that has closed may refuse it. It never counts twice."""
        statuses = through.update_batch(ids, 1).statuses
        assert set(statuses) <= {UpdateStatus.APPLIED, UpdateStatus.DUPLICATE, UpdateStatus.LATE}
        taken = len(ids) - statuses.count(UpdateStatus.LATE)
        assert taken == len(ids) or self.closes
        assert UpdateStatus.APPLIED not in again_through.update_batch(ids, 1).statuses
        self.successes += taken * (self.closes or not self._windowed)
        self.counted += taken * (not self._windowed)

    def _decide_and_reward(self):
        ids = self.select(self.bandit)
        listed = list(self.bandit.select_top_batch(self.contexts(1), 2)[0].ids)
        self.counted += len(listed) * self._windowed
        self.reward([*self._earlier, *ids[:2], *listed], self.bandit, self.bandit)
        self._earlier = ids[2:4]  # The other two are never rewarded.

    def _manage(self):
        for _ in range(2):
            self.bandit.record(self.contexts(2), ARMS[:2], 10, 3, key=f"round {self.rounds}")
        self.counted += 20
        self.successes += 6
        arm = f"arm {self.rounds // 4}"
        match self.rounds % 4:
            case 0:
                self.bandit.add_arms([arm], prior=Prior(2, 3))
            case 1:
                self.bandit.pause_arms([arm])
            case 2:
                self.bandit.configure(max_explored=2 + self.rounds % 7)
            case 3:
                self.bandit.retire_arms([arm])


class Traffic:
    """A thread for each bandit. Its client takes the replicas in turn, and retries on another."""

    def __init__(self, threads):
        self.callers, self.stop = [], threading.Event()
        self._threads, self._running = threads, []

    def add(self, bandit):
        self.callers.append(Caller(bandit))
        self._running.append(self._threads.submit(self.callers[-1].keep_calling, self.stop))

    def let_flow(self):
        for caller in self.callers:
            goal = caller.rounds + ROUNDS_PER_STAGE
            wait_until(lambda caller=caller, goal=goal: self.raise_any() or caller.rounds >= goal)

    def raise_any(self):
        for running in self._running:
            if running.done():
                running.result()


@contextmanager
def traffic():
    with ThreadPoolExecutor(len(BANDITS) + 1) as threads:
        flowing = Traffic(threads)
        try:
            yield flowing
        finally:
            flowing.stop.set()
    flowing.raise_any()


def view(bandit):
    """What a replica holds: the parts that must be the same, and its counts."""
    rows = bandit.posteriors()
    arms = sorted((arm.name, arm.state, arm.prior) for arm in bandit.arms())
    cells = sorted((row.bucket, row.arm, row.trials, row.pending, row.successes) for row in rows)
    same = bandit.info().settings, arms, [cell[:2] for cell in cells]
    return same, np.array([cell[2:] for cell in cells])


def assert_all_agree(replicas, callers):
    """One bandit's caller waits at a time, while the others go on."""
    for caller in callers:
        with caller.turn:
            bandits = [each.client.bandit(caller.bandit.name) for each in replicas]
            for selecting, rewarding, retrying in itertools.permutations(bandits):
                caller.reward(caller.select(selecting), rewarding, retrying)
            if caller.closes:
                wait_until(lambda bandit=bandits[0]: not bandit.posteriors().pending.any())
            (same, counts), *others = map(view, bandits)
            acknowledged = pytest.approx((caller.counted, caller.successes), abs=0.01)
        trials, pending, successes = counts.sum(axis=0)
        assert (trials + pending, successes) == acknowledged, caller.bandit.name
        for other_same, other_counts in others:
            assert other_same == same
            assert other_counts == pytest.approx(counts, abs=1e-4)


def save_snapshots(replica, callers, valkey):
    def saves(name):
        """A server that is in the middle of a fold passes the chance over."""
        key = f"betabucket:{{{name}}}:state"
        before = valkey.hget(key, "snapshot")
        if isinstance(replica, ReleasedReplica):
            assert (replica.ask("hold", name), replica.ask("save", name)) == ("ok", "ok")
        else:
            replica.live(name).save_snapshot()
        return valkey.hget(key, "snapshot") != before

    for caller in callers:
        wait_until(partial(saves, caller.bandit.name))


def test_every_replica_has_what_callers_were_told_at_every_stage(
    released_replica, replica, valkey_url, valkey_server, cleanup
):
    with ThreadPoolExecutor() as starting:
        replicas = list(starting.map(released_replica, [valkey_url] * 3))
    client = cleanup.enter_context(Client([each.address for each in replicas], timeout=30))

    with traffic() as flowing:

        def replace(number, start, snapshots_by):
            """Its successor starts from another replica's snapshots, and the entries since."""
            save_snapshots(replicas[snapshots_by], flowing.callers, valkey_server.client)
            leaving = replicas[number]
            if isinstance(leaving, ReleasedReplica):
                leaving.stop()
            else:
                leaving.server.stop()
            flowing.let_flow()
            replicas[number] = start(valkey_url, listen=leaving.address)
            flowing.let_flow()
            assert_all_agree(replicas, flowing.callers)

        for name, settings in BANDITS.items():
            flowing.add(client.create_bandit(name, ARMS, **settings))
        flowing.let_flow()
        assert_all_agree(replicas, flowing.callers)

        replace(0, replica, snapshots_by=1)
        replicas[0].client.create_bandit("newer", ARMS, attribution_window=OUTLASTS_THE_TEST)
        flowing.add(client.bandit("newer"))
        flowing.let_flow()
        replace(1, replica, snapshots_by=2)
        replace(1, released_replica, snapshots_by=0)  # a change of mind
        replace(1, replica, snapshots_by=1)
        replace(2, replica, snapshots_by=0)

    assert_all_agree(replicas, flowing.callers)
    # "newer" may have begun to weigh its lists, now that no old server is left.
    states = [f"betabucket:{{{name}}}:state" for name in BANDITS]
    assert [valkey_server.client.hget(key, "format") for key in states] == [b"1"] * 3
