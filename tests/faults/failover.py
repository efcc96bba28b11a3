"""Valkey's primary changes under concurrent writes, in each way that it can."""

import random
import signal
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from itertools import cycle, islice

import valkey

from tests.faults.processes import Victim
from tests.faults.workload import BANDITS, PATIENCE, Workload
from tests.valkey_groups import SERVICE, SentinelGroup, cut_off, in_step
from tests.valkey_servers import ValkeyCluster, cluster_command, freeze, wait_until

# For one attempt. On a busy machine an election may fail, and is then brought about again.
_SECONDS_TO_PROMOTE = 15


def cluster_failover(folder, seed, failovers):
    def orderly(failover):
        cluster_command(failover.replica, "FAILOVER")
        failover.wait()

    def forced(failover):
        """The old primary is not told, and takes writes until it hears of it."""
        cluster_command(failover.replica, "FAILOVER", "FORCE")
        failover.wait()

    with ValkeyCluster(folder, replicas=1, node_timeout_ms=1000) as cluster:
        ways = [killed_with_a_replica_behind, orderly, forced, killed, frozen]
        return _run(cluster, ways, seed, failovers)


def sentinel_failover(folder, seed, failovers):
    def orderly(failover):
        """The old primary runs on for a while, and so does its other replica."""
        group.ask("FAILOVER", SERVICE)
        failover.wait()

    # One Sentinel, since elections among several would take most of the time.
    with SentinelGroup(folder, replicas=2, down_after_ms=700) as group:
        ways = [orderly, killed_with_a_replica_behind, orderly, killed, frozen]
        return _run(group, ways, seed, failovers)


def killed(failover):
    failover.primary.kill()
    failover.wait()
    failover.primary.start()


def killed_with_a_replica_behind(failover):
    try:
        cut_off(failover.replica, failover.primary)
        time.sleep(0.3)
        failover.primary.kill()
    finally:
        failover.replica.client.config_set("masterauth", "")
    failover.wait()
    failover.primary.start()


def frozen(failover):
    """It wakes as a primary still, with writes waiting in its sockets."""
    freeze(failover.primary.process)
    failover.wait()
    failover.primary.process.send_signal(signal.SIGCONT)


class _Failover:
    def __init__(self, group, bandit, rng):
        self.primary, self._replicas = _shard_of(group, bandit)
        self.replica = rng.choice(self._replicas)
        self._group, self._bandit = group, bandit

    def wait(self):
        with suppress(TimeoutError):
            wait_until(self._promoted, _SECONDS_TO_PROMOTE)

    def happened(self):
        """Whether there is another primary once all have settled."""
        return _shard_of(self._group, self._bandit)[0] is not self.primary

    def _promoted(self):
        return any(each.is_primary() for each in self._replicas)


def _shard_of(group, bandit):
    def settled():
        group.wait_until_healthy()
        primary = group.primary_of(bandit)
        replicas = [each for each in group.servers if in_step(each, primary)]
        return replicas and (primary, replicas)

    return wait_until(settled, PATIENCE)


def _started(group):
    """A server does not start during a failover, and on a busy machine one may begin by itself."""
    return wait_until(lambda: Victim(group.url), PATIENCE, tolerating=EOFError)


def _run(group, ways, seed, failovers):
    rng, done = random.Random(seed), Counter()
    attempts = islice(zip(cycle(ways), cycle(BANDITS)), 2 * failovers + 5)
    with ExitStack() as running:
        servers = [running.enter_context(_started(group)) for _ in range(2)]
        with Workload([each.address for each in servers], seed) as workload:
            for way, bandit in attempts:
                failover = _Failover(group, bandit, rng)
                workload.wait_for_progress(rng.randint(5, 20))
                with suppress(valkey.ResponseError):  # A failover began by itself meanwhile.
                    way(failover)
                done[f"failovers, {way.__name__.replace('_', ' ')}"] += failover.happened()
                if done.total() == failovers:
                    break
            workload.wait_for_progress(20)
        assert done.total() == failovers, f"too few attempts ended in a failover: {done}"
        servers.append(running.enter_context(_started(group)))  # It has only the store to go by.
        audit = partial(workload.audit, [each.address for each in servers])
        with suppress(TimeoutError):  # A server may be seconds behind. What is lost stays lost.
            wait_until(audit, tolerating=AssertionError)
        return dict(done) | audit()
