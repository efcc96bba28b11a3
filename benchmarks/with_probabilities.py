"""Batched selection with probabilities and with the decision log, while rewards come in.

There are 1,024 buckets and 20 arms. One caller selects 1,000 rows and then updates them all.
"""

import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from benchmarks.peers import vowpal_wabbit
from benchmarks.timing import Figure, race
from benchmarks.workload import BATCH, Workload
from betabucket import Bandit, Client
from betabucket_cli.serving.server_process import temporary_server


@dataclass
class Caller:
    load: Workload
    bandit: Bandit
    probabilities: bool = True
    selects: list[float] = field(default_factory=list)  # the seconds that each took

    def __call__(self) -> object:
        started = time.perf_counter()
        batch = self.bandit.select_batch(
            self.load.next_segments(), probabilities=self.probabilities
        )
        columns = batch.arms, batch.probabilities
        self.selects.append(time.perf_counter() - started)
        return columns, self.bandit.update_batch(batch.ids, self.load.rewards)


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
            callers = {
                "no probabilities": Caller(load, load.bandit(client), probabilities=False),
                "probabilities": Caller(load, load.bandit(client)),
                "probabilities and the log": Caller(load, load.bandit(logged)),
                "probabilities, cap of 0.1": Caller(load, load.bandit(client, max_arm_share=0.1)),
            }
            # Each turn is long enough for the log to write as it goes.
            both = race({"peer": vowpal_wabbit(load), **callers}, seconds=2)
        selects = {name: statistics.mean(caller.selects) for name, caller in callers.items()}
        yield Figure("Vowpal Wabbit in process, no updates", BATCH / both["peer"], "rows/s")
        for work, took, over_peer in (("selects", selects, 1), ("with their updates", both, None)):
            for name in callers:
                yield Figure(f"{work}: {name}", BATCH / took[name], "rows/s")
            plain, with_log = took["probabilities"], took["probabilities and the log"]
            yield Figure("… probabilities ÷ Vowpal Wabbit", both["peer"] / plain, "×", over_peer)
            yield Figure("… the log ÷ probabilities alone", plain / with_log, "×", 0.8)
        yield Figure("rows dropped", _rows(Path(folder, "dropped"), "sum(rows)"), "", at_most=0)
        size = sum(file.stat().st_size for file in Path(folder).rglob("*.parquet"))
        decisions = _rows(Path(folder, "decisions"), "count(*)")
        yield Figure("a decision and its outcome on disk", size / decisions, "bytes")
