"""The time and peak memory of `betabucket import`, at 500,000 and at 5 million rows."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import Figure
from betabucket import Client
from betabucket_cli.serving.server_process import temporary_server

ARMS = 100
BLOCK = 100_000

# A child's peak memory starts at its parent's, so the import is started from a small process.
_REPORT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_log(path: Path, rows: int, segments: int) -> None:
    """A click log in random order."""
    random = np.random.default_rng(1)
    with path.open("w") as file:
        file.write("time,segment,arm,click\n")
        for start in range(0, rows, BLOCK):
            size = min(BLOCK, rows - start)
            columns = (
                range(1_800_000_000 + start, 1_800_000_000 + start + size),
                random.integers(segments, size=size).tolist(),
                random.integers(ARMS, size=size).tolist(),
                random.binomial(1, 0.03, size).tolist(),
            )
            file.writelines(map("{},segment-{},item-{},{}\n".format, *columns))


def time_import(rows: int, segments: int) -> tuple[float, float]:
    """Return the command's seconds, start-up included, and its peak memory in MB."""
    with TemporaryDirectory() as folder, temporary_server() as server:
        path = Path(folder, "clicks.csv")
        write_log(path, rows, segments)
        with Client(server.address) as client:
            client.create_bandit("log")
        command = [sys.executable, "-m", "betabucket_cli", "import", "log", str(path), "--json"]
        command += ["--segment", "segment", "--reward", "click", "--add-arms"]
        command += ["--address", server.address]
        started = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-c", _REPORT_PEAK, *command])
        seconds = time.perf_counter() - started
    summary, peak = output.splitlines()
    assert json.loads(summary)["trials_added"] == rows
    return seconds, int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6


def measure() -> Iterator[Figure]:
    for segments in (100, 10_000):
        for rows in (500_000, 5_000_000):
            seconds, peak = time_import(rows, segments)
            case = f"{rows:,} rows over {segments * ARMS:,} cells"
            yield Figure(case, seconds, "s", at_most=30 if rows == 5_000_000 else None)
            yield Figure(f"{case}, peak memory", peak, "MB")
