"""One request at a time: alone, from many tasks or threads, and beside a huge batch."""

import asyncio
import multiprocessing
import statistics
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.synchronize import Event

import grpc
import numpy as np

from benchmarks.empty_call import METHOD, empty_server
from benchmarks.timing import Figure, durations, race
from benchmarks.workload import SEGMENTS, Workload
from betabucket import Client, aio
from betabucket_cli.serving.server_process import temporary_server

SECONDS = 1.5
NO_PROXY = [("grpc.enable_http_proxy", 0)]


def rate_in_threads(work: Callable[[], object], threads: int) -> float:
    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(lambda _: len(durations(work, SECONDS)), range(threads))) / SECONDS


async def rate_in_tasks(work: Callable[[], Awaitable[object]], tasks: int) -> float:
    await work()
    stop = time.perf_counter() + SECONDS

    async def repeat() -> int:
        count = 0
        while time.perf_counter() < stop:
            await work()
            count += 1
        return count

    return sum(await asyncio.gather(*(repeat() for _ in range(tasks)))) / SECONDS


def best_empty_rate(address: str) -> float:
    async def in_tasks() -> list[float]:
        async with grpc.aio.insecure_channel(address, NO_PROXY) as channel:
            call = channel.unary_unary(METHOD)
            return [await rate_in_tasks(lambda: call(b""), tasks) for tasks in (8, 64, 256)]

    with grpc.insecure_channel(address, NO_PROXY) as channel:
        call = channel.unary_unary(METHOD)
        in_threads = [rate_in_threads(lambda: call(b""), count) for count in (1, 4, 16)]
    return max(*in_threads, *asyncio.run(in_tasks()))


async def _rate_in_asyncio(address: str, name: str) -> float:
    async with aio.Client(address) as client:
        bandit = await client.bandit(name)
        return await rate_in_tasks(lambda: bandit.select(SEGMENTS[7]), 256)


def _send_huge_batches(address: str, name: str, started: Event, stop: Event) -> None:
    with Client(address, timeout=60) as client:
        bandit, rows = client.bandit(name), SEGMENTS * 1000
        started.set()
        while not stop.is_set():
            bandit.select_batch(rows)


def p99_beside_huge_batches(address: str, name: str, select: Callable[[], object]) -> float:
    spawn = multiprocessing.get_context("spawn")
    started, stop = spawn.Event(), spawn.Event()
    sender = spawn.Process(target=_send_huge_batches, args=[address, name, started, stop])
    sender.start()
    started.wait()
    taken = durations(select, 6)
    stop.set()
    sender.join()
    return float(np.percentile(taken, 99))


def measure() -> Iterator[Figure]:
    with (
        temporary_server() as server,
        Client(server.address, timeout=60) as client,
        empty_server() as empty_address,
        grpc.insecure_channel(empty_address, NO_PROXY) as channel,
    ):
        bandit, call = Workload(100).bandit(client), channel.unary_unary(METHOD)

        def select() -> object:
            return bandit.select(SEGMENTS[7])

        took = race({"empty": lambda: call(b""), "select": select}, summary=statistics.median)
        yield Figure("empty call, median", took["empty"] * 1e6, "µs")
        yield Figure("one select, median", took["select"] * 1e6, "µs")
        yield Figure("one select ÷ empty call", took["select"] / took["empty"], "×", at_most=1.35)

        ours = asyncio.run(_rate_in_asyncio(server.address, bandit.name))
        empty = best_empty_rate(empty_address)
        yield Figure("empty call, best rate from threads or tasks", empty, "calls/s")
        yield Figure("256 asyncio tasks, one select each", ours, "selects/s")
        yield Figure("… ÷ empty call's best rate", ours / empty, "×", at_least=5)
        yield Figure("64 threads, one select each", rate_in_threads(select, 64), "selects/s")

        p99 = p99_beside_huge_batches(server.address, bandit.name, select)
        yield Figure("one select beside million-row batches, p99", p99 * 1e3, "ms", at_most=10)
