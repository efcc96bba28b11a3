"""A Cluster's primary dies with writes that its replica never got."""

import random
from contextlib import ExitStack

from betabucket import Client, UpdateStatus
from tests.faults.processes import Victim
from tests.faults.workload import BANDITS, PATIENCE, Workload, cells, counted
from tests.valkey_servers import ValkeyCluster, wait_until


def cluster_failover(folder, seed, failovers):
    rng = random.Random(seed)
    with ValkeyCluster(folder, replicas=1, node_timeout_ms=2000) as cluster, ExitStack() as running:
        servers = [running.enter_context(Victim(cluster.url)) for _ in range(3)]
        addresses = [each.address for each in servers]
        with Workload(addresses, seed, lossy=True) as workload:
            for number in range(failovers):
                workload.wait_for_progress(rng.randint(20, 60))
                _fail_over(cluster, list(BANDITS)[number % 2], workload, rng)
            workload.wait_for_progress(20)

        addresses.append(running.enter_context(Victim(cluster.url)).address)
        for name in BANDITS:
            wait_until(lambda name=name: _agree(addresses, name), PATIENCE)
        with Client(addresses, timeout=PATIENCE) as client:
            losses = _send_all_again(client.bandit("plain"), workload)
        return {"failovers": failovers} | losses | workload.audit(addresses, ["plain"])


def _fail_over(cluster, name, workload, rng):
    primary = cluster.primary_of(name)
    replica = wait_until(lambda: _replica_of(cluster, primary))
    # With a password that the primary does not know, the replica cannot come back.
    replica.client.config_set("masterauth", "wrong")
    primary.client.client_kill_filter(_type="slave")
    workload.wait_for_progress(rng.randint(30, 90))
    primary.kill()
    wait_until(replica.is_primary, PATIENCE)
    replica.client.config_set("masterauth", "")
    primary.start()
    wait_until(lambda: not primary.is_primary())
    cluster.wait_until_healthy()


def _replica_of(cluster, primary):
    following = [b"slave", b"127.0.0.1", primary.port, b"connected"]
    return next((each for each in cluster.servers if each.client.role()[:4] == following), None)


def _agree(addresses, name):
    first, *rest = (counted(address, name) for address in addresses)
    return all(other == first for other in rest)


def _send_all_again(bandit, workload):
    """Repeating every call must restore what was lost, and add nothing to what was not."""
    expected, found = workload.expected("plain"), cells(bandit)
    for cell, (trials, successes) in found.items():
        assert trials <= expected[cell][0], cell
        assert successes <= expected[cell][1], cell
    lost = sum(trials for trials, _ in expected.values()) - sum(t for t, _ in found.values())
    assert lost, "no write was rolled back"

    decisions = workload.decisions["plain"]
    ids, rewards = list(decisions), [reward for _, reward in decisions.values()]
    statuses = bandit.update_batch(ids, rewards)
    for id, status in zip(ids, statuses, strict=True):
        if status == UpdateStatus.UNKNOWN:
            del decisions[id]
    for key, ((segment, arm), trials, successes) in workload.records.items():
        bandit.record([segment], [arm], trials, successes, key=key)
    return {
        "trials rolled back": lost,
        "ids whose arm or segment was rolled back": len(ids) - len(decisions),
    }
