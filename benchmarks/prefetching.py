"""One decision at a time from stock, beside plain calls and the libraries, a row a call."""

import asyncio
import itertools
import time
from collections.abc import Callable, Iterator

import numpy as np
from mabwiser.mab import MAB, LearningPolicy
from vowpalwabbit import Workspace

from benchmarks.timing import Figure
from benchmarks.workload import SEGMENTS, Workload
from betabucket import Bandit, Client, aio
from betabucket_cli.serving.server_process import temporary_server

CONTEXTS = SEGMENTS[:20]
SECONDS = 2.0  # of a contender's turn, in which its stock starts from nothing
REGRET_RATE, REGRET_SECONDS, REGRET_RUNS = 500, 10, 4

Requests = list[tuple[str, int]]  # each one's context and reward


def some_requests(load: Workload, count: int) -> Requests:
    contexts = load.random.choice(CONTEXTS, count).tolist()
    return list(zip(contexts, load.random.binomial(1, 0.05, count).tolist(), strict=True))


def mabwiser(load: Workload, learns: bool) -> Callable[[str, int], object]:
    """It has no buckets, so it is spared looking one up."""
    bandit = MAB(load.arms, LearningPolicy.ThompsonSampling(), seed=1)
    bandit.fit(load.arms * 200, load.random.binomial(1, 0.05, load.arm_count * 200))
    if learns:
        return lambda _, reward: bandit.partial_fit([bandit.predict()], [reward])
    return lambda *_: bandit.predict()


def vowpal_wabbit(load: Workload, learns: bool) -> Callable[[str, int], object]:
    """It is spared drawing an arm from the probabilities that it predicts."""
    model = Workspace(f"--cb_explore {load.arm_count} --quiet")
    arms = itertools.cycle(range(1, load.arm_count + 1))

    def decide(context: str, reward: int) -> None:
        model.predict(f"| {context}")
        if learns:
            model.learn(f"{next(arms)}:{-reward}:0.1 | {context}")

    return decide


class Turn:
    """Gives the same requests over and over for about `SECONDS`, and counts them."""

    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self.count = 0

    def __iter__(self) -> Iterator[Requests]:
        stop = time.perf_counter() + SECONDS
        while time.perf_counter() < stop:
            yield self._requests
            self.count += len(self._requests)


def in_process(decide: Callable[[str, int], object]) -> Callable[[Turn], None]:
    def play(turn: Turn) -> None:
        for requests in turn:
            for context, reward in requests:
                decide(context, reward)

    return play


def from_stock(bandit: Bandit) -> Callable[[Turn], None]:
    def play(turn: Turn) -> None:
        with bandit.prefetched(1.0) as stock:
            for requests in turn:
                for context, _ in requests:
                    stock.select(context)

    return play


def from_stock_in_asyncio(address: str, name: str) -> Callable[[Turn], None]:
    async def play(turn: Turn) -> None:
        async with aio.Client(address) as client, (await client.bandit(name)).prefetched() as stock:
            for requests in turn:
                for context, _ in requests:
                    await stock.select(context)

    return lambda turn: asyncio.run(play(turn))


def from_stock_with_updates(bandit: Bandit, totals: np.ndarray) -> Callable[[Turn], None]:
    """Adds its decisions and their rewards to `totals`."""

    def play(turn: Turn) -> None:
        with bandit.prefetched(1.0) as stock, bandit.buffered() as buffer:
            for requests in turn:
                for context, reward in requests:
                    buffer.update(stock.select(context).id, reward)
                totals[:] += len(requests), sum(reward for _, reward in requests)
                if buffer.pending > 50_000:
                    buffer.flush()

    return play


def rates(contenders: dict[str, Callable[[Turn], None]], requests: Requests) -> dict[str, float]:
    """Requests a second: the median of rounds in which the contenders take turns."""

    def rate(play: Callable[[Turn], None]) -> float:
        turn, began = Turn(requests), time.perf_counter()
        play(turn)
        return turn.count / (time.perf_counter() - began)

    rounds = [[rate(play) for play in contenders.values()] for _ in range(3)]
    return dict(zip(contenders, np.median(rounds, axis=0).tolist(), strict=True))


def counted(bandit: Bandit) -> np.ndarray:
    return np.sum([(arm.trials + arm.pending, arm.successes) for arm in bandit.arms()], axis=0)


def _speeds(client: Client, address: str, arms: int) -> Iterator[Figure]:
    load, totals = Workload(arms), np.zeros(2)
    bandit, windowed = load.bandit(client), load.bandit(client, attribution_window=600)
    before = counted(bandit)
    contenders = {
        "plain select": in_process(lambda context, _: bandit.select(context)),
        "prefetched select": from_stock(bandit),
        "… in asyncio": from_stock_in_asyncio(address, bandit.name),
        "… under a window": from_stock(windowed),
        "MABWiser, select": in_process(mabwiser(load, learns=False)),
        "Vowpal Wabbit, select": in_process(vowpal_wabbit(load, learns=False)),
        "prefetched select, buffered update": from_stock_with_updates(bandit, totals),
        "MABWiser, select and learn": in_process(mabwiser(load, learns=True)),
        "Vowpal Wabbit, select and learn": in_process(vowpal_wabbit(load, learns=True)),
    }
    found = rates(contenders, some_requests(load, 500))
    for name, rate in found.items():
        yield Figure(f"{arms} arms: {name}", rate, "rows/s")
    ratio = found["prefetched select"] / found["plain select"]
    yield Figure(f"{arms} arms: prefetched ÷ plain select", ratio, "×", at_least=25)
    ours = found["prefetched select, buffered update"]
    for work in ("select and learn", "select"):
        library = max(found[f"MABWiser, {work}"], found[f"Vowpal Wabbit, {work}"])
        yield Figure(f"… with update ÷ faster library's {work}", ours / library, "×", at_least=1)
    miscounted = float(np.abs(counted(bandit) - before - totals).sum())
    yield Figure("… trials and successes miscounted", miscounted, "", at_most=0)


def regret(bandit: Bandit, select: Callable, seed: int) -> float:
    """Rewards forgone in a run at a steady rate, with 10 arms whose rates are 1% to 30%."""
    random, count = np.random.default_rng(seed), REGRET_RATE * REGRET_SECONDS
    chances = random.uniform(0.01, 0.3, (len(CONTEXTS), 10))
    forgone, began = 0.0, time.perf_counter()
    with bandit.buffered() as buffer:
        for number, row in enumerate(random.integers(len(CONTEXTS), size=count)):
            time.sleep(max(began + number / REGRET_RATE - time.perf_counter(), 0))
            decision = select(CONTEXTS[row])
            chance = chances[row, int(decision.arm)]
            buffer.update(decision.id, random.random() < chance)
            forgone += chances[row].max() - chance
    return forgone


def _regrets(client: Client) -> Iterator[Figure]:
    arms, regrets = [str(arm) for arm in range(10)], []
    for run in range(REGRET_RUNS):
        plain, ahead = (client.create_bandit(f"{name}-{run}", arms) for name in ("plain", "ahead"))
        with ahead.prefetched(1.0) as stock:
            regrets.append((regret(plain, plain.select, run), regret(ahead, stock.select, run)))
    of_plain, of_ahead = np.transpose(regrets)
    yield Figure(
        f"regret, {REGRET_SECONDS} s at {REGRET_RATE} a second: plain", of_plain.mean(), ""
    )
    yield Figure("… prefetched, max_age=1", of_ahead.mean(), "")
    error = (of_ahead - of_plain).std(ddof=1) / REGRET_RUNS**0.5
    yield Figure("… standard error of their difference", error, "")


def measure() -> Iterator[Figure]:
    with temporary_server() as server, Client(server.address, timeout=60) as client:
        for arms in (10, 100):
            yield from _speeds(client, server.address, arms)
        yield from _regrets(client)
