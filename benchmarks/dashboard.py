"""What ten open dashboards on 4,096 buckets × 500 arms cost select."""

import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec

from benchmarks.report import large_bandit
from benchmarks.timing import Figure, durations
from betabucket import Client
from betabucket_cli.serving.server_process import temporary_server

VIEWERS = 10
REFRESHES = 2  # Each is a rest and an analysis. Part of one would be no fair sample.
SECONDS_ALONE = 20  # before the viewers come, and again after they have gone
MOST_SECONDS = 600

Selects = dict[str, Callable[[], object]]


class _News(msgspec.Struct):
    version: str | None


def _view(url: str, bandit: str, readings: Any) -> None:
    """Ask as the open pages do, once a second each. Drawing is left to the viewers' machines."""
    held = {HTTPConnection(urlsplit(url).netloc): "" for _ in range(VIEWERS)}
    versions, stop = set(), time.monotonic() + MOST_SECONDS
    while time.monotonic() < stop:
        for viewer, version in held.items():
            viewer.request("GET", f"/news?{urlencode({'bandit': bandit, 'held': version})}")
            held[viewer] = (
                msgspec.json.decode(viewer.getresponse().read(), type=_News).version or ""
            )
            versions |= {held[viewer]} - {""}
            readings.value = len(versions)
            time.sleep(1 / VIEWERS)


@contextmanager
def _open_dashboards(address: str, bandit: str) -> Iterator[Callable[[], int]]:
    """Gives a function that counts the analyses that the viewers have been sent."""
    command = [sys.executable, "-m", "betabucket_cli", "dashboard", "--listen", "0"]
    spawning = multiprocessing.get_context("spawn")
    readings = spawning.Value("i")

    def count() -> int:
        if not viewers.is_alive():
            raise RuntimeError("the viewers stopped before the last refresh")
        return readings.value

    with subprocess.Popen([*command, "--address", address], stdout=subprocess.PIPE) as dashboard:
        try:
            url = dashboard.stdout.readline().split()[-1].decode()
            viewers = spawning.Process(target=_view, args=(url, bandit, readings), daemon=True)
            viewers.start()
            yield count
            viewers.terminate()
        finally:
            dashboard.terminate()


def _rates(selects: Selects, until: Callable[[], bool]) -> dict[str, float]:
    """Calls a second of each kind, which take turns."""
    taken: dict[str, list[float]] = {name: [] for name in selects}
    while not until():
        for name, select in selects.items():
            taken[name] += durations(select, 0.1)
    return {name: len(times) / sum(times) for name, times in taken.items()}


def _rates_alone(selects: Selects) -> dict[str, float]:
    stop = time.monotonic() + SECONDS_ALONE
    return _rates(selects, until=lambda: time.monotonic() > stop)


def measure() -> Iterator[Figure]:
    with temporary_server() as server, Client(server.address, timeout=120) as client:
        bandit, users = large_bandit(client), [f"user-{number}" for number in range(1000)]
        selects: Selects = {
            "batches": lambda: bandit.select_batch({"user": users}),
            "single selects": lambda: bandit.select({"user": "someone"}),
        }
        durations(selects["batches"], 5)  # Lets the snapshot that follows the loading finish.
        before = _rates_alone(selects)
        with _open_dashboards(server.address, bandit.name) as readings:
            _rates(selects, until=lambda: readings() >= 1)
            started = time.monotonic()
            watched = _rates(selects, until=lambda: readings() > REFRESHES)
            between = (time.monotonic() - started) / REFRESHES
        after = _rates_alone(selects)
    yield Figure("time between refreshes", between, "s")
    for name, rate in watched.items():
        alone = (before[name] + after[name]) / 2
        yield Figure(f"{name}: ten dashboards ÷ none", rate / alone, "×", at_least=0.9)
        yield Figure("… none, after ÷ before", after[name] / before[name], "×")
