"""Faults that may lose nothing: killed servers, a killed Valkey, and cut connections."""

import random
import time
from contextlib import ExitStack

from tests.faults.processes import Victim
from tests.faults.proxy import Proxy
from tests.faults.workload import PATIENCE, Workload
from tests.valkey_servers import ValkeyServer

REPLICAS = 3


def sqlite_kills(folder, seed, kills):
    rng = random.Random(seed)
    with Victim(folder / "data") as server:
        with Workload([server.address], seed) as workload:
            for number in range(kills):
                _at_a_random_moment(workload, rng)
                server.kill()
                if number % 5 == 4:  # and again, about when it is recovering
                    with server.launch():
                        time.sleep(rng.uniform(0, 0.15))
                        server.kill()
                server.start()
        return _report(workload, [server])


def replica_kills(folder, seed, kills):
    rng = random.Random(seed)
    with ValkeyServer(folder / "valkey") as valkey, ExitStack() as running:
        servers = [running.enter_context(Victim(valkey.url)) for _ in range(REPLICAS)]
        with Workload([each.address for each in servers], seed) as workload:
            for _ in range(kills):
                _at_a_random_moment(workload, rng)
                rng.choice(servers).restart()
        return _report(workload, servers)


def valkey_kills(folder, seed, kills):
    rng = random.Random(seed)
    with ValkeyServer(folder / "valkey") as valkey, ExitStack() as running:
        servers = [running.enter_context(Victim(valkey.url)) for _ in range(2)]
        with Workload([each.address for each in servers], seed) as workload:
            for _ in range(kills):
                _at_a_random_moment(workload, rng)
                # Or each start would replay all the snapshots ever taken.
                if rng.random() < 0.2:
                    valkey.client.bgrewriteaof()
                    _at_a_random_moment(workload, rng)
                valkey.restart()
        return {"kills of Valkey": kills} | _report(workload, servers)


def cut_connections(folder, seed, cuts):
    """Between client and server, and between server and Valkey; in a request, and in a reply."""
    rng = random.Random(seed)
    with ValkeyServer(folder / "valkey") as valkey, ExitStack() as running:
        backs = [running.enter_context(Proxy(valkey.port)) for _ in range(2)]
        servers = [running.enter_context(Victim(f"valkey://{each.address}")) for each in backs]
        fronts = [running.enter_context(Proxy(each.address.split(":")[1])) for each in servers]
        with Workload([each.address for each in fronts], seed) as workload:
            for _ in range(cuts):
                _at_a_random_moment(workload, rng)
                proxy = rng.choice(fronts + backs)
                cut = proxy.cut_at(
                    reply=rng.random() < 0.7,
                    containing=b"event" if proxy in backs else b"",  # an append
                    delivering=rng.choice([0, rng.random()]),
                )
                assert cut.wait(PATIENCE), "no call came this way"
        return {"connections cut": cuts} | _report(workload, servers)


def _at_a_random_moment(workload, rng):
    workload.wait_for_progress()
    time.sleep(rng.uniform(0, 0.1))


def _report(workload, servers):
    """Audit the servers as they stand, and one that has only the store to go by."""
    figures = {
        "kills of servers": sum(each.kills for each in servers),
        "kills in the middle of a snapshot": sum(each.kills_in_a_snapshot for each in servers),
        "snapshots": sum(each.snapshots for each in servers),
    }
    assert figures["snapshots"], "no snapshot was taken"
    workload.audit([each.address for each in servers])
    servers[0].restart()
    return figures | workload.audit([servers[0].address])
