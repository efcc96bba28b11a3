"""One side of `against_release`: a client that times what it is asked to, a line at a time.

The release runs this too, so it uses only what the user docs show of the client.
"""

import itertools
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.timing import durations
from benchmarks.workload import BATCH, BUCKETS, CONTROLS, SEGMENTS, Workload
from betabucket import Client, Hashed, Prior

SECONDS_PER_TURN = 0.25
IMPORTED_ROWS = 200_000


def measures(client: Client, address: str, log: str) -> Iterator[tuple[str, Callable[[], object]]]:
    """Each is set up only when its turn comes."""
    for arm_count in (10, 100, 1000):
        load = Workload(arm_count)
        yield f"batched select, {arm_count:,} arms", load.select(load.bandit(client))

    load = Workload(100)
    hashed = load.bandit(client, Hashed(["country", "hour"], BUCKETS))
    features = {"country": load.next_segments(), "hour": (load.next_buckets() % 24).tolist()}
    yield "… hashed", lambda: hashed.select_batch(features).arms
    yield "… all controls on", load.select(load.bandit(client, **CONTROLS))
    learned = load.bandit(client, prior=Prior.learned())
    yield "… learned prior", load.select(learned)

    plain = load.bandit(client)
    yield "batched select with update", load.select_and_update(plain)
    yield "one select", lambda: plain.select(SEGMENTS[7])
    # More ids than the turns can use: an update that repeats one would write nothing.
    ids = iter(plain.select_batch(SEGMENTS * 200).ids)
    yield "one update", lambda: plain.update(next(ids), 1)

    yield "lists of 10", lambda: plain.select_top_batch(load.next_segments(), 10)
    items = [load.random.choice(load.arms, 20, replace=False).tolist() for _ in range(BATCH)]
    scores = np.linspace(0.1, 0, 20).tolist()
    yield "rerank, slot", lambda: plain.rerank_batch(load.next_segments(), items, slot=5)
    yield (
        "rerank, scores",
        lambda: plain.rerank_batch(load.next_segments(), items, scores=scores, weight=1),
    )
    yield "an analysis", load.bandit(client).analysis

    names = (f"import-{number}" for number in itertools.count())
    yield (
        f"an import of {IMPORTED_ROWS:,} rows",
        lambda: import_log(client.create_bandit(next(names)).name, address, log),
    )


def import_log(name: str, address: str, log: str) -> None:
    command = [sys.executable, "-m", "betabucket_cli", "import", name, log, "--add-arms"]
    command += ["--segment", "segment", "--reward", "click", "--address", address]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def main(address: str, log: str) -> None:
    """Print each measure's name, then its seconds a call for each line `turn`, until `next`."""
    with Client(address, timeout=120) as client:
        for name, work in measures(client, address, log):
            work()
            print(name, flush=True)
            while input() == "turn":
                print(statistics.mean(durations(work, SECONDS_PER_TURN)), flush=True)
