"""Every call, through both clients, at one size and at ten times that."""

import asyncio
import itertools
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import Figure, once, race
from benchmarks.workload import SEGMENTS, Workload
from betabucket import Client, Hashed, aio
from betabucket_cli.serving.server_process import ServerProcess, temporary_server

FEATURES = ["country", "device", "hour"]
GROWTH = 12  # "about ten times"

# A call is made with a bandit of either client, and its inputs are built beforehand.
Call = Callable[[Any], Any]


def _batch_calls(load: Workload, rows: int) -> Iterator[tuple[str, bool, Call]]:
    """Each with its name, and whether it is for the hashed bandit."""
    random = np.random.default_rng(rows)
    segments = random.choice(SEGMENTS, rows).tolist()
    lists = [random.choice(load.arms, 20, replace=False).tolist() for _ in range(rows)]
    scores = np.sort(random.random((rows, 20)) / 10)[:, ::-1].tolist()
    frame = pd.DataFrame({name: random.integers(30, size=rows) for name in FEATURES})
    frame["country"] = "country-" + frame["country"].astype(str)
    dicts, arms, ones = frame.to_dict("records"), [each[0] for each in lists], np.ones(rows)
    units = [f"user-{row}" for row in range(rows)]
    yield "select_batch", False, lambda b: b.select_batch(segments)
    yield "… with units", False, lambda b: b.select_batch(segments, units=units)
    yield "… 20 candidates a row", False, lambda b: b.select_batch(segments, candidates=lists)
    yield "… 20 exclusions a row", False, lambda b: b.select_batch(segments, exclude=lists)
    yield "… rows of dicts", True, lambda b: b.select_batch(dicts)
    yield "… a DataFrame", True, lambda b: b.select_batch(frame)
    yield "select_top_batch, k = 10", False, lambda b: b.select_top_batch(segments, 10)
    yield "rerank_batch, slot", False, lambda b: b.rerank_batch(segments, lists, slot=5)
    yield "… scores", False, lambda b: b.rerank_batch(segments, lists, scores=scores, weight=1)
    yield "record", False, lambda b: b.record(segments, arms, ones, ones)


def _single_calls(load: Workload) -> Iterator[tuple[str, bool, Call]]:
    segment, items, scores = SEGMENTS[3], load.arms[:20], np.linspace(0.1, 0, 20).tolist()
    features, names = dict.fromkeys(FEATURES, "x"), map(str, itertools.count())
    yield "select", False, lambda b: b.select(segment)
    yield "… 20 candidates", False, lambda b: b.select(segment, candidates=items)
    yield "… hashed", True, lambda b: b.select(features)
    yield "select_top, k = 10", False, lambda b: b.select_top(segment, 10)
    yield "rerank, slot", False, lambda b: b.rerank(segment, items, slot=5)
    yield "… scores", False, lambda b: b.rerank(segment, items, scores=scores, weight=1)
    yield "bucket_of", True, lambda b: b.bucket_of(features)
    yield "posteriors of a bucket", False, lambda b: b.posteriors(segment)
    yield "arms", False, lambda b: b.arms()
    yield "info", False, lambda b: b.info()
    yield "add_arms", True, lambda b: b.add_arms([next(names)])


def _calls(server: ServerProcess, client: Client) -> Iterator[Figure]:
    load = Workload(100)
    bandits = load.bandit(client), load.bandit(client, Hashed(FEATURES, 1024))
    with asyncio.Runner() as runner:
        other = runner.run(_connect(server.address))
        twins = [runner.run(other.bandit(bandit.name)) for bandit in bandits]
        run = runner.get_loop().run_until_complete

        def both(hashed: bool, call: Call) -> dict[str, float]:
            ways = {"": lambda: call(bandits[hashed]), ", aio": lambda: run(call(twins[hashed]))}
            return race(ways, seconds=0.05)

        pairs = zip(_batch_calls(load, 3000), _batch_calls(load, 30_000), strict=True)
        for (name, *small), (_, *large) in pairs:
            few, many = both(*small), both(*large)
            for way, seconds in few.items():
                yield Figure(f"{name}{way}: 3,000 rows", 3000 / seconds, "rows/s")
            yield Figure(f"{name}: ten times the rows", many[""] / few[""], "×", at_most=GROWTH)
        for name, *call in _single_calls(load):
            for way, seconds in both(*call).items():
                yield Figure(f"one {name}{way}", seconds * 1e6, "µs")
        ids = iter(bandits[0].select_batch(SEGMENTS * 10).ids)
        for way, seconds in both(False, lambda b: b.update(next(ids), 1)).items():
            yield Figure(f"one update{way}", seconds * 1e6, "µs")
        runner.run(other.close())


async def _connect(address: str) -> aio.Client:
    return aio.Client(address, timeout=60)


def _resident_bytes(server: ServerProcess) -> int:
    ps = ["ps", "-o", "rss=", "-p", str(server.process.pid)]
    return 1024 * int(subprocess.check_output(ps))


def _at_scale(scale: int) -> Iterator[tuple[str, float, str]]:
    """At a scale of 10: 10,000 arms, a million segments and 1,000 bandits."""
    topics = [f"topic-{number}" for number in range(20)]
    with temporary_server() as server, Client(server.address, timeout=120) as client:
        idle = _resident_bytes(server)
        users = [f"user-{number}" for number in range(100_000 * scale)]
        bandit = client.create_bandit("users", topics)
        yield "segments: first select of each", once(lambda: bandit.select_batch(users)), "s"
        ids = bandit.select_batch(users).ids
        yield "segments: an update for each", once(lambda: bandit.update_batch(ids, 1)), "s"
        yield "segments: paging all posteriors", once(bandit.posteriors), "s"
        yield "segments: server memory", (_resident_bytes(server) - idle) / 2**20, "MiB"
        yield "segments: forgetting one", once(lambda: bandit.forget_segments(users[:1])), "s"

        wide = client.create_bandit("wide", [str(number) for number in range(1000 * scale)])
        wide.select_batch(SEGMENTS)
        yield "arms: 1,024 selects", once(lambda: wide.select_batch(SEGMENTS)), "s"
        yield "arms: 1,024 lists of 100", once(lambda: wide.select_top_batch(SEGMENTS, 100)), "s"
        yield "arms: listing them", race({"": wide.arms}, seconds=0)[""], "s"

        def use_many() -> None:
            for number in range(100 * scale):
                each = client.create_bandit(f"many-{number}", topics)
                each.update(each.select().id, 1)

        yield "bandits: creating and using each", once(use_many), "s"
        server.kill()
        yield "restart with all of these", once(server.start), "s"


def _start_up() -> Iterator[Figure]:
    commands = {"import betabucket": ["-c", "import betabucket"]}
    commands["betabucket --help"] = ["-m", "betabucket_cli", "--help"]
    runs = {
        name: lambda words=words: subprocess.run([sys.executable, *words], capture_output=True)
        for name, words in commands.items()
    }
    for name, seconds in race(runs, seconds=0).items():
        yield Figure(name, seconds, "s", at_most=0.5)


def measure() -> Iterator[Figure]:
    yield from _start_up()
    with temporary_server() as server, Client(server.address, timeout=60) as client:
        yield from _calls(server, client)
    for (name, small, _), (_, large, unit) in zip(list(_at_scale(1)), _at_scale(10), strict=True):
        yield Figure(name, large, unit)
        yield Figure("… against a tenth the size", large / small, "×", at_most=GROWTH)
