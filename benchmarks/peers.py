"""Batched selection, over gRPC and in process, against the libraries in process."""

from collections.abc import Callable, Iterator

import numpy as np
from mabwiser.mab import MAB, LearningPolicy
from vowpalwabbit import Workspace

from benchmarks.timing import Figure, race
from benchmarks.workload import BATCH, BUCKETS, SEGMENTS, Workload
from betabucket import Client, Hashed
from betabucket_cli.serving.server_process import temporary_server
from betabucket_server.model.arrays.types import NO_INTS
from betabucket_server.model.buckets import Segments
from betabucket_server.model.choosing.picking import Lists, Rows
from betabucket_server.model.choosing.request import NO_LISTS, Request
from betabucket_server.model.choosing.selector import Selector
from betabucket_server.model.format import events
from betabucket_server.model.format.snapshots import Definition
from betabucket_server.model.settings import Settings
from betabucket_server.model.state import saving

# By arms: in process over NumPy, gRPC over NumPy, and gRPC over the faster library.
TARGETS = {10: (5, None, 2), 100: (8, 3, 10), 1000: (8, 6, 20)}


def mabwiser(load: Workload) -> Callable[[], object]:
    """It has no buckets, so it is spared looking one up."""
    bandit = MAB(load.arms, LearningPolicy.ThompsonSampling(), seed=1)
    decisions = load.arms * 200
    bandit.fit(decisions, load.random.binomial(1, 0.05, len(decisions)))
    contexts = np.zeros((BATCH, 1))
    return lambda: bandit.predict(contexts)


def vowpal_wabbit(load: Workload) -> Callable[[], object]:
    """It is spared drawing an arm from the probabilities that it predicts."""
    model = Workspace(f"--cb_explore {load.arm_count} --quiet")
    for segment in load.next_segments():
        model.learn(f"{load.random.integers(load.arm_count) + 1}:-1:0.1 | {segment}")
    return lambda: [model.predict(f"| {segment}") for segment in load.next_segments()]


def selector(load: Workload, trained: bool = True) -> Selector:
    """The service's own model."""
    definition = Definition(Segments.declare(SEGMENTS), Settings(), 0.0, np.ones(2, np.uint64), 1)
    bandit = saving.create(definition, load.arms, tag=1)
    if trained:
        buckets, arms = np.divmod(np.arange(load.trials.size), load.arm_count)
        counts = load.trials.ravel().astype(float), load.successes.ravel().astype(float)
        bandit.apply(events.Recorded(0.0, "history", False, 0, buckets, arms, *counts))
    return Selector(bandit, load.random)


def arms_alone(load: Workload) -> Callable[[], object]:
    """What NumPy does: from buckets' numbers to arms' numbers."""
    pick, pool = selector(load).picker.pick, Lists(np.arange(load.arm_count), NO_INTS)
    return lambda: pick(Rows(load.next_buckets(), pool, NO_LISTS, NO_INTS, NO_INTS, 1), 0.0)


def with_ids(load: Workload, trained: bool = True) -> Callable[[], object]:
    select = selector(load, trained).select
    return lambda: select(Request(load.next_buckets()), 0.0)


def measure() -> Iterator[Figure]:
    with temporary_server() as server, Client(server.address, timeout=60) as client:
        for arms, (over_numpy, remote_over_numpy, over_libraries) in TARGETS.items():
            load = Workload(arms)
            took = race(
                {
                    "NumPy": load.numpy(),
                    "MABWiser": mabwiser(load),
                    "Vowpal Wabbit": vowpal_wabbit(load),
                    "in process": arms_alone(load),
                    "in process, with ids": with_ids(load),
                    "in process, with ids, no data": with_ids(load, trained=False),
                    "over gRPC": load.select(load.bandit(client)),
                }
            )
            for name, seconds in took.items():
                yield Figure(f"{arms} arms: {name}", BATCH / seconds, "rows/s")
            numpy, library = took["NumPy"], min(took["MABWiser"], took["Vowpal Wabbit"])
            local, remote = took["in process"], took["over gRPC"]
            yield Figure(f"{arms} arms: in process ÷ NumPy", numpy / local, "×", over_numpy)
            yield Figure("… with ids", numpy / took["in process, with ids"], "×", over_numpy)
            yield Figure(f"{arms} arms: gRPC ÷ NumPy", numpy / remote, "×", remote_over_numpy)
            yield Figure(
                f"{arms} arms: gRPC ÷ faster library", library / remote, "×", over_libraries
            )
        yield from _updates_and_hashing(client)


def _updates_and_hashing(client: Client) -> Iterator[Figure]:
    load = Workload(100)
    columns = {
        name: [f"{name}-{value}" for value in load.random.integers(30, size=BATCH)]
        for name in ("country", "device", "hour")
    }
    hashed = load.bandit(client, Hashed(list(columns), BUCKETS))
    took = race(
        {
            "numpy": load.numpy(),
            "segments": load.select(load.bandit(client)),
            "hashed": lambda: hashed.select_batch(columns).arms,
            "updated": load.select_and_update(load.bandit(client)),
        }
    )
    yield Figure("100 arms: select and durable update", BATCH / took["updated"], "rows/s")
    yield Figure("… ÷ NumPy's select alone", took["numpy"] / took["updated"], "×", 1.5)
    yield Figure("three hashed features ÷ segments", took["segments"] / took["hashed"], "×", 0.75)
