"""What the safety controls and the learned prior cost."""

import threading
import time
from collections.abc import Iterator

from benchmarks.timing import Figure, durations, race
from benchmarks.workload import CONTROLS, SEGMENTS, Workload
from betabucket import Client, Prior
from betabucket_cli.serving.server_process import temporary_server


def measure() -> Iterator[Figure]:
    with temporary_server() as server, Client(server.address, timeout=60) as client:
        yield from _throughput(client)
        yield from _turnover(client)
    yield from _closing()


def _throughput(client: Client) -> Iterator[Figure]:
    load = Workload(100)
    plain, learned = load.bandit(client), load.bandit(client, prior=Prior.learned())
    took = race({"plain": load.select(plain), "all": load.select(load.bandit(client, **CONTROLS))})
    yield Figure("window, decay, cap and ratio ÷ plain", took["plain"] / took["all"], "×", 0.7)

    took = race({"plain": load.select(plain), "learned": load.select(learned)})
    yield Figure("learned prior ÷ fixed, select", took["plain"] / took["learned"], "×", 0.8)
    both = {"plain": load.select_and_update(plain), "learned": load.select_and_update(learned)}
    took = race(both, seconds=0.6)
    yield Figure("… with updates and refits", took["plain"] / took["learned"], "×", 0.8)


def _turnover(client: Client) -> Iterator[Figure]:
    """Two pools of 1,000 arms with the same traffic, one of which has seen 100,000 leave."""
    load = Workload(1)
    fresh, worn = (client.create_bandit(name) for name in ("fresh", "worn"))
    for generation in range(101):
        arms = [f"{generation}-{number}" for number in range(1000)]
        for bandit in (fresh, worn) if generation == 100 else (worn,):
            bandit.add_arms(arms)
            for _ in range(10):
                load.select_and_update(bandit)()
        if generation < 100:
            worn.retire_arms(arms)
    took = race({"fresh": load.select(fresh), "worn": load.select(worn)})
    yield Figure("after 100,000 arms ÷ a fresh pool", took["fresh"] / took["worn"], "×", 0.95)


def _closing(decisions: int = 10_240_000) -> Iterator[Figure]:
    """The decisions are made within a slice or two of a long window, and all close together."""
    with temporary_server() as server, Client(server.address, timeout=60) as client:
        arms = [f"arm-{number}" for number in range(100)]
        bandit = client.create_bandit("closing", arms, attribution_window=40)
        rows = [f"user-{number}" for number in range(102_400)]
        started = time.time()
        for _ in range(decisions // len(rows)):
            bandit.select_batch(rows)
        issued = time.time()
        threading.Event().wait(max(started + 39 - time.time(), 0))
        taken = durations(lambda: bandit.select(SEGMENTS[0]), issued + 44 - time.time())
        closed = sum(arm.trials for arm in bandit.arms())
    yield Figure("decisions whose windows closed", closed, "", at_least=decisions)
    yield Figure("… slowest select meanwhile", max(taken) * 1e3, "ms", at_most=50)
