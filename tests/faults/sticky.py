"""Units keep their decisions across two replicas and through kill -9; and what that costs."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from betabucket import Client
from tests.faults.processes import Victim
from tests.faults.workload import PATIENCE
from tests.valkey_servers import ValkeyServer

ARMS = [f"arm-{number}" for number in range(10)]
DAY = 86_400
KILLS = 4


def sticky_units(folder, seed, count):
    names, rows = [f"visitor-{number}" for number in range(count)], min(1000, count // 10)
    batches = [names[start : start + rows] for start in range(0, count, rows)]
    with ValkeyServer(folder / "valkey") as valkey:
        eager = count < 100_000  # Or a short run would take no snapshot.
        with Victim(valkey.url, eager) as one, Victim(valkey.url, eager) as other:
            figures = _audit([one, other], batches, random.Random(seed))
            figures |= _speeds("Valkey", one, batches)
    with Victim(folder / "data", eager=False) as alone:
        return {"units": count} | figures | _speeds("SQLite", alone, batches)


def _visit(bandit, units):
    batch = bandit.select_batch(["default"] * len(units), units=units)
    return batch.arms, batch.ids


def _audit(servers, batches, rng):
    """Both replicas meet each batch of units at once, and now and then one is killed meanwhile."""
    with (
        Client(servers[0].address, timeout=PATIENCE) as first,
        Client(servers[1].address, timeout=PATIENCE) as second,
        ThreadPoolExecutor(2) as pool,
    ):
        shops = [each.create_bandit("shop", ARMS, sticky_for=DAY) for each in (first, second)]
        told, doomed = [], rng.sample(range(len(batches)), KILLS)
        for number, units in enumerate(batches):
            calls = [pool.submit(_visit, shop, units) for shop in shops]
            if number in doomed:
                time.sleep(rng.uniform(0, 0.003))
                rng.choice(servers).restart()
            told.append(calls[0].result())
            assert calls[1].result() == told[-1], "the replicas gave a unit two decisions"
        for server in servers:
            server.kill()
        for server in servers:
            server.start()
        for shop in shops:
            assert [_visit(shop, units) for units in batches] == told, "a unit lost its decision"
    ids = {id for _, ids in told for id in ids} - {None}
    assert len(ids) == sum(map(len, batches)), "units lack ids, or share them"
    return {
        "kills of servers": sum(each.kills for each in servers),
        "snapshots": sum(each.snapshots for each in servers),
        "units that changed their decision": 0,
    }


def _speeds(store, server, batches):
    """Rows a second for one caller. The kinds take turns, so that a busy spell slows all alike."""
    with Client(server.address, timeout=PATIENCE) as client:
        plain = client.create_bandit("plain", ARMS)
        sticky = client.create_bandit("sticky", ARMS, sticky_for=DAY)
        seconds = dict.fromkeys(["plain", "first visits", "returns"], 0.0)

        def timed(kind, bandit, units):
            started = time.perf_counter()
            batch = bandit.select_batch(["default"] * len(batches[0]), units=units)
            assert None not in (batch.arms[-1], batch.ids[-1])
            seconds[kind] += time.perf_counter() - started

        for units in batches:
            timed("plain", plain, None)
            timed("first visits", sticky, units)
        for units in batches:
            timed("returns", sticky, units)
    rows = sum(map(len, batches))
    return {
        f"{store}, {kind}": f"{rows / took:,.0f} a second, {seconds['plain'] / took:.0%} of plain"
        for kind, took in seconds.items()
    }
