"""Replay real headline tests through a server, and count the clicks gained over an even split.

    python examples/upworthy.py upworthy.csv

A test is a segment, and its headlines are the candidates. Each test gets the traffic that it really
had, and readers click at the rates that were observed. The file has a row for each headline, from
the Upworthy Research Archive (Matias, Munger, Aubin Le Quere and Ebersole, 2021; CC BY 4.0).
"""

import argparse
import csv
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

import numpy as np
from rich.progress import track

from betabucket import Bandit, Client
from betabucket_cli.console import err
from betabucket_cli.serving.server_process import temporary_server

DECISIONS_BETWEEN_UPDATES = 100
TESTS_IN_A_BATCH = 50
THREADS = 3  # so that the server works on one batch while the next is made


@dataclass
class HeadlineTest:
    name: str
    impressions: int = 0
    click_rates: list[float] = field(default_factory=list)


def read_tests(path: Path) -> list[HeadlineTest]:
    tests: dict[str, HeadlineTest] = {}
    with path.open(newline="") as file:
        for row in csv.DictReader(file, restval=""):
            test = tests.setdefault(row["test_id"], HeadlineTest(row["test_id"]))
            if impressions := int(row["impressions"]):
                test.impressions += impressions
                test.click_rates.append(int(row["clicks"]) / impressions)
    return [test for test in tests.values() if test.impressions]


def cohorts_of(tests: list[HeadlineTest]) -> list[list[HeadlineTest]]:
    """Segments are independent, so tests with equally many headlines can share their batches."""
    alike = defaultdict(list)
    for test in sorted(tests, key=lambda test: -test.impressions):
        alike[len(test.click_rates)].append(test)
    return [
        group[start : start + TESTS_IN_A_BATCH]
        for group in alike.values()
        for start in range(0, len(group), TESTS_IN_A_BATCH)
    ]


def play(bandit: Bandit, tests: list[HeadlineTest], rng: np.random.Generator, stop: Event) -> int:
    """Run a cohort's tests side by side, and return the clicks."""
    names = np.array([test.name for test in tests], dtype=object)
    rates = np.array([test.click_rates for test in tests])
    remaining = np.array([test.impressions for test in tests])
    headlines = [str(number) for number in range(rates.shape[1])]
    numbers: dict[str | None, int] = {name: int(name) for name in headlines}
    clicks = 0
    while remaining.any() and not stop.is_set():
        readers = np.minimum(remaining, DECISIONS_BETWEEN_UPDATES)
        rows = np.repeat(np.arange(len(tests)), readers)
        batch = bandit.select_batch(names[rows].tolist(), candidates=headlines)
        shown = np.fromiter(map(numbers.__getitem__, batch.arms), np.intp)
        clicked = rng.random(len(rows)) < rates[rows, shown]
        bandit.update_batch(batch.ids, clicked)
        clicks += int(clicked.sum())
        remaining -= readers
    return clicks


def replay(client: Client, tests: list[HeadlineTest], seed: int | None = None) -> int:
    """Return the clicks that the bandit earns."""
    most_headlines = max(len(test.click_rates) for test in tests)
    bandit = client.create_bandit("upworthy", arms=[str(n) for n in range(most_headlines)])
    cohorts, stop = cohorts_of(tests), Event()
    rngs = np.random.default_rng(seed).spawn(len(cohorts))
    with ThreadPoolExecutor(THREADS) as threads:
        try:
            clicks = threads.map(lambda cohort, rng: play(bandit, cohort, rng, stop), cohorts, rngs)
            return sum(track(clicks, "Replaying", len(cohorts), console=err, transient=True))
        finally:
            stop.set()


def main() -> None:
    parser = argparse.ArgumentParser(description="Replay Upworthy's headline tests.")
    parser.add_argument("path", type=Path, help="a CSV of test_id, impressions, clicks")
    parser.add_argument("--tests", type=int, default=1000, help="how many, from the first")
    options = parser.parse_args()
    try:
        tests = read_tests(options.path)[: max(options.tests, 0)]
    except KeyError as column:
        parser.error(f"the file has no column {column}")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    even = sum(test.impressions * np.mean(test.click_rates) for test in tests)
    best = sum(test.impressions * max(test.click_rates) for test in tests)
    if not even:
        parser.error("there is no test with a click to replay")

    with temporary_server() as server, Client(server.address, timeout=60) as client:
        started = time.monotonic()
        clicks = replay(client, tests)
        seconds = time.monotonic() - started

    decisions = sum(test.impressions for test in tests)
    print(f"{len(tests):,} tests, {decisions:,} decisions and updates in {seconds:.0f} s")
    print(f"even split          {even:9,.0f} clicks")
    print(f"Thompson sampling   {clicks:9,.0f} clicks  {clicks / even - 1:+.1%}")
    print(f"knowing the best    {best:9,.0f} clicks  {best / even - 1:+.1%}")


if __name__ == "__main__":
    main()
