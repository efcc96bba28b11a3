"""Features over gRPC, against Vowpal Wabbit in process on the same rows."""

import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from urllib.request import urlopen

import numpy as np
from vowpalwabbit import Workspace

from benchmarks import feature_worlds as worlds
from benchmarks.feature_players import play, served
from benchmarks.timing import Figure, race
from betabucket import Client, Features
from betabucket_cli.serving.server_process import temporary_server

BATCH = 1000
WABBIT_ROWS = 50  # in one of its turns, which a whole batch would make too long
METRICS = "127.0.0.1:19464"


def click_world(arms: int, features: int) -> worlds.World:
    world = worlds.clicks(0, decisions=100_000 if arms < 1000 else 30_000, arms=arms)
    random, rows = np.random.default_rng(0), len(world.rates)
    more = {f"g{i}": random.integers(3 + i, size=rows).astype("U2") for i in range(features - 8)}
    return replace(world, named=world.named | more)


def against_wabbit(client: Client, arms: int, features: int) -> Iterator[Figure]:
    world = click_world(arms, features)
    columns = [{n: v.tolist() for n, v in batch.named.items()} for batch in world.batches()][:20]
    rewards = (np.random.default_rng(0).random(BATCH) < 0.04) * 1.0

    model = Workspace("--cb_explore_adf -q UA --squarecb --gamma_scale 1000 --quiet")
    actions = [f"|A arm={arm}" for arm in range(arms)]
    texts = zip(*([f"{n}={v}" for v in values] for n, values in columns[0].items()), strict=True)
    # It is spared making its examples' text, and drawing from its answer.
    examples = [["shared |U " + " ".join(row), *actions] for row in texts]
    labelled = [
        [rows[0], f"0:-{i % 25 == 0:d}:0.1 {rows[1]}", *rows[2:]] for i, rows in enumerate(examples)
    ]
    turns, batches = cycle(range(0, BATCH, WABBIT_ROWS)), cycle(columns)

    def wabbit(learn: bool) -> None:
        for row in range(start := next(turns), start + WABBIT_ROWS):
            model.predict(examples[row])
            if learn:
                model.learn(labelled[row])

    with served(client, world, "feed") as player:
        play(world, player, 0)
        feed = client.bandit("feed")
        took = race(
            {
                "select": lambda: feed.select_batch(next(batches)).arms,
                "predict": lambda: wabbit(False),
            }
        )
        if (arms, features) == (20, 8):
            yield from one_select(client, feed, {n: v[0] for n, v in columns[0].items()})
        took |= race(
            {
                "update": lambda: feed.update_batch(feed.select_batch(next(batches)).ids, rewards),
                "learn": lambda: wabbit(True),
            }
        )
    size, is_target = f"{features} features, {arms} arms", (arms, features) == (20, 8)
    for ours, theirs, name, target in (
        ("select", "predict", "select", 10),
        ("update", "learn", "select and durable update", 5),
    ):
        rate, rival = BATCH / took[ours], WABBIT_ROWS / took[theirs]
        yield Figure(f"{size}: {name}", rate, "rows/s")
        yield Figure("… Vowpal Wabbit", rival, "rows/s")
        yield Figure("… ratio", rate / rival, "×", target if is_target else None)


def one_select(client: Client, feed: object, context: dict[str, str]) -> Iterator[Figure]:
    plain = client.create_bandit("plain", [arm.name for arm in feed.arms()])
    contenders = {"features": lambda: feed.select(context), "segments": lambda: plain.select("x")}
    took = race(contenders, summary=np.median)
    yield Figure("one select, 8 features", took["features"] * 1e6, "µs")
    yield Figure("… ÷ one with Segments", took["features"] / took["segments"], "×", at_most=1.5)
    yield Figure("its id", len(feed.select(context).id), "characters", at_most=99)


def ten_million_values(client: Client) -> Iterator[Figure]:
    """A fifth of the users come four times, since a value seen once is not even given a row."""
    feed = client.create_bandit("users", list("abcdefghijklmnopqrst"), Features(["user", "device"]))
    rewards, devices = (np.random.default_rng(0).random(1600) < 0.04) * 1.0, ["a", "b"] * 800
    done, slowest = threading.Event(), [0.0]

    def watch() -> None:
        while not done.wait(0.005):
            started = time.perf_counter()
            feed.select({"user": "someone", "device": "a"})
            slowest[0] = max(slowest[0], time.perf_counter() - started)

    (watcher := threading.Thread(target=watch)).start()
    try:
        for first in range(0, 10_000_000, BATCH):
            users = list(map(str, range(first, first + BATCH)))
            users += users[:200] * 3
            feed.update_batch(feed.select_batch({"user": users, "device": devices}).ids, rewards)
    finally:
        done.set()
        watcher.join()
    with urlopen(f"http://{METRICS}/metrics") as metrics:
        line = next(line for line in metrics if b'state_bytes{bandit="users"}' in line)
    yield Figure("10 million values of a feature: memory", float(line.split()[-1]) / 2**20, "MiB")
    yield Figure("… the slowest select meanwhile", slowest[0] * 1e3, "ms", at_most=100)


def measure() -> Iterator[Figure]:
    with (
        temporary_server("--metrics", METRICS) as server,
        Client(server.address, timeout=120) as client,
    ):
        for arms, features in ((20, 8), (100, 8), (1000, 8), (20, 50)):
            yield from against_wabbit(client, arms, features)
        yield from ten_million_values(client)
