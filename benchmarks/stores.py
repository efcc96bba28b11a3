"""Valkey against SQLite and with a replica of its own, and how soon a write reaches a peer."""

import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import Figure, race
from benchmarks.workload import BATCH, SEGMENTS, Workload
from betabucket import Bandit, Client
from betabucket_cli.serving.server_process import ServerProcess, temporary_server
from tests.valkey_groups import ValkeyGroup
from tests.valkey_servers import ValkeyServer


def _updates(load: Workload, bandit: Bandit) -> Callable[[], object]:
    """Update decisions that were made beforehand, so that only the updates are timed."""
    ids = bandit.select_batch(SEGMENTS * 3000).ids
    batches = (ids[start : start + BATCH] for start in range(0, len(ids), BATCH))
    return lambda: bandit.update_batch(next(batches), load.rewards)


def _lags(here: Client, there: Client) -> list[float]:
    """From an arm's being added through one replica to its being served by the other."""
    written, read = here.create_bandit("lag", ["0"]), there.bandit("lag")
    lags = []
    for number in range(1, 200):
        written.add_arms([str(number)])
        started, earlier = time.perf_counter(), [str(each) for each in range(number)]
        while read.select(exclude=earlier).arm is None:
            pass
        lags.append(time.perf_counter() - started)
    return lags


def _with_a_replica(folder: Path, load: Workload, without: Bandit) -> Iterator[Figure]:
    with (
        ValkeyGroup(folder) as group,
        ServerProcess(group.url) as server,
        Client(server.address, timeout=60) as client,
    ):
        bandits = {"with": load.bandit(client), "without": without}
        took = race({kind: _updates(load, bandit) for kind, bandit in bandits.items()})
    yield Figure("batched update on Valkey with one replica", BATCH / took["with"], "rows/s")
    yield Figure("… ÷ without", took["without"] / took["with"], "×", 0.6)


def measure() -> Iterator[Figure]:
    if shutil.which("valkey-server") is None:
        print("valkey-server is not on PATH, so Valkey is not measured")
        return
    load = Workload(100)
    with (
        TemporaryDirectory() as folder,
        ValkeyServer(Path(folder)) as valkey,
        ServerProcess(valkey.url) as replica,
        temporary_server() as alone,
        Client(replica.address, timeout=60) as on_valkey,
        Client(alone.address, timeout=60) as on_sqlite,
    ):
        bandits = {"Valkey": load.bandit(on_valkey), "SQLite": load.bandit(on_sqlite)}
        for work, target, make in (
            ("select", 0.9, load.select),
            ("update", 0.6, lambda bandit: _updates(load, bandit)),
        ):
            took = race({store: make(bandit) for store, bandit in bandits.items()})
            for store, seconds in took.items():
                yield Figure(f"batched {work} on {store}", BATCH / seconds, "rows/s")
            yield Figure("… Valkey ÷ SQLite", took["SQLite"] / took["Valkey"], "×", target)
        yield from _with_a_replica(Path(folder), load, bandits["Valkey"])
        with ServerProcess(valkey.url) as other, Client(other.address) as through_other:
            lags = _lags(on_valkey, through_other)
        yield Figure("a write reaches another replica, median", np.median(lags) * 1e3, "ms")
        yield Figure("… slowest of 199", max(lags) * 1e3, "ms", at_most=100)
