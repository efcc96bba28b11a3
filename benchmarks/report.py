"""A report on 4,096 buckets × 500 arms: how long it takes, and what it does to select."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import Figure, durations, once
from betabucket import Bandit, Client, Hashed
from betabucket_cli.serving.server_process import temporary_server

BUCKETS, ARMS = 4096, 500
ROUNDS = 3


def large_bandit(client: Client) -> Bandit:
    """Every cell has data, and the arms are close, so that few can be ruled out cheaply."""
    arms = [f"arm-{number}" for number in range(ARMS)]
    bandit = client.create_bandit("large", arms, buckets=Hashed(["user"], BUCKETS))
    random = np.random.default_rng(0)
    effects = random.normal(0, 0.15, ARMS)
    for buckets in np.split(np.arange(BUCKETS), 32):
        trials = 1 + random.poisson(3000 / np.sqrt(buckets[:, None] + 1), (len(buckets), ARMS))
        rates = 0.03 * np.exp(effects + random.normal(0, 0.15, trials.shape))
        rows = np.repeat(buckets, ARMS).tolist(), arms * len(buckets)
        bandit.record(*rows, trials.ravel(), random.binomial(trials, rates).ravel())
    return bandit


def measure() -> Iterator[Figure]:
    with (
        temporary_server() as server,
        Client(server.address, timeout=120) as client,
        TemporaryDirectory() as folder,
    ):
        bandit, page = large_bandit(client), Path(folder, "report.html")
        report = [sys.executable, "-m", "betabucket_cli", "report", bandit.name]
        report += ["--output", str(page), "--address", server.address]

        def select() -> object:
            return bandit.select({"user": "someone"})

        def make_report() -> object:
            return subprocess.run(report, check=True, stdout=subprocess.DEVNULL)

        def selects_during_a_report() -> list[float]:
            taken: list[float] = []
            with subprocess.Popen(report, stdout=subprocess.DEVNULL) as making:
                while making.poll() is None:
                    taken += durations(select, 0.05)
            if making.returncode:
                raise subprocess.CalledProcessError(making.returncode, report)
            return taken

        durations(select, 3)  # Lets the snapshot that follows the loading finish.
        took = statistics.median(once(make_report) for _ in range(ROUNDS))
        yield Figure("report at 4,096 × 500", took, "s", at_most=10)
        yield Figure("… its size", page.stat().st_size / 2**20, "MiB")

        alone, beside = [], []
        for _ in range(ROUNDS):
            alone += durations(select, 3)
            beside += selects_during_a_report()
        usual, during = (float(np.percentile(taken, 99)) for taken in (alone, beside))
        yield Figure("one select, p99", usual * 1e3, "ms")
        yield Figure("… while a report is made", during * 1e3, "ms")
        yield Figure("… as a multiple", during / usual, "×", at_most=2)
