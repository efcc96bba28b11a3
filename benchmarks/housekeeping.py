"""Growth, expiry, snapshots and other long jobs: how they scale, and how long selects wait.

Jobs and holds of a lock are timed in CPU time. A select that writes waits for the fold's lock too.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.timing import Figure, once
from betabucket import Client
from betabucket_cli.serving.lifecycle import prepare_process
from betabucket_server.journal.stores import open_store
from betabucket_server.model.buckets import Buckets, Features, Hashed, Segments
from betabucket_server.model.settings import DAY, Prior, Settings
from betabucket_server.rpc.server import Server
from betabucket_server.service import creating, managing
from betabucket_server.service.columns import Contexts
from betabucket_server.service.deciding import selecting
from betabucket_server.service.deciding.batch import Batch
from betabucket_server.service.learning import updating
from betabucket_server.service.live import LiveBandit
from betabucket_server.service.registry import Registry

GROWTH, LONGEST_WAIT = 12, 100
BATCH = 10_000

# A job's name, the bandit that it is done to, and the job. Each is done before the next is made.
Jobs = Iterator[tuple[str, LiveBandit, Callable[[], object]]]


class TimedLock:
    def __init__(self, lock: Any) -> None:
        self.lock, self.longest = lock, 0.0

    def __enter__(self) -> None:
        self.lock.__enter__()
        self._taken = time.thread_time()

    def __exit__(self, *_: object) -> None:
        self.longest = max(self.longest, time.thread_time() - self._taken)
        self.lock.__exit__()


class Bench:
    """Bandits in a folder, with no upkeep, on a clock that stands still until it is moved."""

    def __init__(self, folder: str) -> None:
        self.now = time.time()
        self.registry = Registry(open_store(folder, clock=lambda: self.now))

    def bandit(self, name: str, arms: int, buckets: Buckets, **settings: Any) -> LiveBandit:
        creating.create(self.registry, name, _names(0, arms), buckets, Settings(**settings))
        return self.registry.get(name)

    def close(self) -> None:
        self.registry.store.close()


def _names(start: int, count: int) -> list[str]:
    return [f"name-{number}" for number in range(start, start + count)]


def _record(live: LiveBandit, contexts: Contexts, arms: list[str]) -> None:
    counts = np.ones(contexts.rows), np.arange(contexts.rows) % 2.0
    updating.record(live, contexts, arms, counts, key=str(time.monotonic_ns()))


def _segments(bench: Bench, scale: int) -> Jobs:
    live, count = bench.bandit("users", 2, Segments(), forget_after=DAY), 400_000 * scale

    def grow() -> None:
        for start in range(0, count, BATCH):
            _record(live, Contexts(BATCH, _names(start, BATCH)), ["name-0"] * BATCH)

    def expire() -> None:
        bench.now += 7 * DAY  # Segments are kept for the horizon too.
        while live.tick_if_due():
            pass
        assert live.cell_count == 0

    yield f"growing to {count:,} segments", live, grow
    yield "a snapshot of them", live, live.save_snapshot
    yield "their expiry, all at once", live, expire


def _features(bench: Bench, scale: int) -> Jobs:
    random, numbers = np.random.default_rng(0), tuple(_names(0, 200))
    wide, rows = bench.bandit("wide", 20, Features((), numbers)), 100 * scale

    def decide(rows: int) -> Callable[[], object]:
        contexts = Contexts(rows, numbers={name: random.random(rows) for name in numbers})
        served = selecting.select(wide, Batch(contexts))
        assert served is not None
        rewards = random.integers(2, size=rows).astype(float)
        return lambda: updating.report(wide, served.selection.ids, rewards, np.empty(0))

    decide(1000)()
    yield f"an update of {rows:,} rows of 200 numbers", wide, decide(rows)

    arms = _names(0, 5000 * scale)
    tags = {kind: random.integers(100, size=len(arms)).astype(str).tolist() for kind in "xyz"}
    items = bench.bandit("items", 1, Features(("f",), ()))
    yield (
        f"describing {len(arms):,} arms",
        items,
        lambda: managing.add_arms(items, arms, None, tags),
    )

    names, arms = tuple("abcdef"), _names(0, 512)
    large = bench.bandit("large", len(arms), Features(names, ()))
    for _ in range(12 * scale):
        values = {name: random.integers(4000, size=1000).astype(str).tolist() for name in names}
        _record(large, Contexts(1000, features=values), random.choice(arms, 1000).tolist())
    yield f"a snapshot of a model of {12_000 * scale:,} rows", large, large.save_snapshot


@contextmanager
def _selects(live: LiveBandit) -> Iterator[list[float]]:
    """Time selects that need no write, from another thread."""
    taken: list[float] = []
    stop = threading.Event()

    def run() -> None:
        due = time.perf_counter() + 0.01
        while not stop.wait(0.01):
            selecting.select(live, Batch(Contexts(1), validate_only=True))
            taken.append(time.perf_counter() - due)  # with any wait for the GIL
            due = time.perf_counter() + 0.01

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield taken
    finally:
        stop.set()
        thread.join()


def _run(make: Callable[[Bench, int], Jobs], scale: int) -> Iterator[list[Figure]]:
    with TemporaryDirectory() as folder, closing(Bench(folder)) as bench:
        for name, live, job in make(bench, scale):
            watched: Any = live
            state = watched.state._lock = TimedLock(watched.state._lock)
            fold = watched._folding = TimedLock(watched._folding)
            with _selects(live) as taken:
                seconds = _cpu_seconds(job, time.thread_time)
            watched.state._lock, watched._folding = state.lock, fold.lock
            yield [
                Figure(name, seconds, "s"),
                Figure("… longest hold of the lock", 1e3 * state.longest, "ms", None, LONGEST_WAIT),
                Figure("… slowest select", 1e3 * max(taken, default=0), "ms", None, LONGEST_WAIT),
                Figure("… longest that a write could wait", 1e3 * fold.longest, "ms"),
            ]


def _cpu_seconds(
    job: Callable[[], object], clock: Callable[[], float] = time.process_time
) -> float:
    started = clock()
    job()
    return clock() - started


def _restart(scale: int) -> Iterator[list[Figure]]:
    count = 200 * scale
    with TemporaryDirectory() as folder:
        with closing(Bench(folder)) as bench:
            bench.now -= 30  # so that each has a segment to forget
            for name in _names(0, count):
                live = bench.bandit(name, 2, Segments(), forget_after=20, update_horizon=0.001)
                _record(live, Contexts(1), ["name-0"])
        started, cpu_started = time.perf_counter(), time.thread_time()
        with Server(open_store(folder), prepare=lambda: None):
            seconds, cpu_seconds = time.perf_counter() - started, time.thread_time() - cpu_started
    yield [
        Figure(f"a restart with {count:,} bandits that forget", cpu_seconds, "s"),
        Figure("… by the wall clock", seconds, "s", at_most=20),
    ]


def _listing(scale: int) -> Iterator[list[Figure]]:
    with (
        TemporaryDirectory() as folder,
        Server(open_store(folder), prepare=lambda: None) as server,
        Client(server.address, timeout=60) as client,
    ):
        bandit = client.create_bandit("wide", _names(0, 1000 * scale))
        seconds = float(np.median([_cpu_seconds(bandit.arms) for _ in range(5)]))
    yield [Figure(f"listing {1000 * scale:,} arms", seconds, "s")]


def _refit_delay(scale: int) -> Figure:
    """How long a small bandit's prior stays stale, at worst, while a large one is kept busy."""
    learned, buckets = Settings(Prior(learned=True)), 2000 * scale
    with TemporaryDirectory() as folder, Server(open_store(folder), prepare=lambda: None) as server:
        for name in ("large", "small"):
            creating.create(server.registry, name, _names(0, 100), Hashed(("f",), buckets), learned)
        large, small = server.registry.get("large"), server.registry.get("small")

        def teach(live: LiveBandit, first: int, count: int) -> None:
            numbers = np.repeat(np.arange(first, first + count), 100)
            _record(live, Contexts(len(numbers), hash_buckets=numbers), _names(0, 100) * count)

        def fitted() -> object:
            with small.state as (bandit, _):
                return bandit.priors.table(learned.prior)

        def refit() -> None:
            before = fitted()
            teach(large, 0, 1)
            teach(small, 0, 1)
            while fitted() is before:
                time.sleep(0.005)
            time.sleep(0.1)

        for first in range(0, buckets, 500):
            teach(large, first, 500)
        delay = max(once(refit) for _ in range(3 * scale)) - 0.1
    return Figure(f"a small bandit's refit beside {100 * buckets:,} cells", delay, "s")


def measure(scale: int = 10) -> Iterator[Figure]:
    prepare_process()
    cases = [_restart, _listing, lambda n: _run(_segments, n), lambda n: _run(_features, n)]
    for case in cases:
        for (small, *_), (large, *rest) in zip(list(case(1)), case(scale), strict=True):
            ratio = large.value / small.value
            yield from (
                large,
                Figure("… against a tenth the size", ratio, "×", None, GROWTH),
                *rest,
            )
    yield _refit_delay(scale)
