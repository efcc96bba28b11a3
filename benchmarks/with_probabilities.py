"""Batched selection with probabilities and with the decision log, while rewards come in.

There are 1,024 buckets and 20 arms. One caller selects 1,000 rows and then updates them all.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb

from benchmarks.peers import vowpal_wabbit
from benchmarks.timing import Figure, race
from benchmarks.workload import BATCH, Workload
from betabucket import Bandit, Client
from betabucket_cli.serving.server_process import temporary_server


def _play(load: Workload, bandit: Bandit, probabilities: bool = True) -> Callable[[], object]:
    def select_and_update() -> object:
        batch = bandit.select_batch(load.next_segments(), probabilities=probabilities)
        return batch.arms, batch.probabilities, bandit.update_batch(batch.ids, load.rewards)

    return select_and_update


def _rows(table: Path, count: str) -> int:
    if not table.exists():
        return 0
    return duckdb.execute(f"SELECT {count} FROM read_parquet(?)", [f"{table}/**"]).fetchone()[0]


def measure() -> Iterator[Figure]:
    load = Workload(20)
    with tempfile.TemporaryDirectory() as folder:
        with (
            temporary_server() as server,
            temporary_server("--decision-log", folder, "--decision-log-interval", "1") as logging,
            Client(server.address, timeout=60) as client,
            Client(logging.address, timeout=60) as logged,
        ):
            contenders = {
                "Vowpal Wabbit in process, no updates": vowpal_wabbit(load),
                "no probabilities": _play(load, load.bandit(client), probabilities=False),
                "probabilities": _play(load, load.bandit(client)),
                "probabilities, cap of 0.1": _play(load, load.bandit(client, max_arm_share=0.1)),
                "probabilities and the log": _play(load, load.bandit(logged)),
            }
            took = race(contenders, seconds=2)  # long enough for the log to write as it goes
        for name, seconds in took.items():
            yield Figure(name, BATCH / seconds, "rows/s")
        peer, _, plain, _, with_log = took.values()
        yield Figure("probabilities ÷ Vowpal Wabbit", peer / plain, "×", 1)
        yield Figure("the log ÷ probabilities alone", plain / with_log, "×", 0.8)
        yield Figure("rows dropped", _rows(Path(folder, "dropped"), "sum(rows)"), "", at_most=0)
        size = sum(file.stat().st_size for file in Path(folder).rglob("*.parquet"))
        decisions = _rows(Path(folder, "decisions"), "count(*)")
        yield Figure("a decision and its outcome on disk", size / decisions, "bytes")
