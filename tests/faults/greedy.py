"""Times one caller's selects and admin calls beside each kind of greedy caller."""

import multiprocessing
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np

from betabucket import Client
from betabucket.v1 import analysis_service_pb2 as analysis
from betabucket.v1 import bandit_service_pb2 as api
from tests.faults.processes import Victim
from tests.operating import channel_to, health_of

SELECT = "/betabucket.v1.BanditService/Select"
HEALTH = "/grpc.health.v1.Health"
REFLECTION = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
NO_READING = ("grpc.http2.bdp_probe", 0)  # or gRPC would take in megabytes unasked

MOST_P99_MS = 50
MOST_GROWTH_MB = 1000
_IDLE_CALLS = 2000
_SEGMENTS = 500_000


@contextmanager
def silent_calls(channel, path, count):
    """Calls that send their headers and no more."""
    over = threading.Event()

    def nothing():
        over.wait()
        yield from ()

    calls = [channel.stream_stream(path)(nothing()) for _ in range(count)]
    try:
        yield
    finally:
        for call in calls:
            call.cancel()
        over.set()


def _send_nothing(path, address, over):
    with channel_to(address) as channel, silent_calls(channel, path, _IDLE_CALLS):
        over.wait()


def _never_read(path, request, count, address, over):
    with channel_to(address, NO_READING) as channel:
        _calls = [channel.unary_stream(path)(request) for _ in range(count)]
        over.wait()


def _give_up(path, request, per_second, address, over):
    """Calls that are given too little time, on and on."""
    with channel_to(address) as channel:
        call, recent = channel.unary_unary(path), deque(maxlen=per_second)
        while not over.wait(1 / per_second):
            recent.append(call.future(request, timeout=0.5))  # gRPC cancels one that is dropped.


def _greedy_callers():
    def batch(bandit, rows):
        contexts = {"rows": rows, "segments": ["one"] * rows}
        return api.SelectBatchRequest(bandit=bandit, contexts=contexts).SerializeToString()

    analyze = analysis.AnalyzeRequest(bandit="large").SerializeToString()
    posteriors = api.ListPosteriorsRequest(bandit="large").SerializeToString()
    bandits = SELECT.removesuffix("/Select")
    return {
        "none": lambda address, over: over.wait(),
        "idle reflection streams": partial(_send_nothing, REFLECTION),
        "selects with no body": partial(_send_nothing, SELECT),
        "admin calls with no body": partial(_send_nothing, f"{bandits}/AddArms"),
        "health checks with no body": partial(_send_nothing, f"{HEALTH}/Check"),
        "health watches": partial(_never_read, f"{HEALTH}/Watch", b"", _IDLE_CALLS),
        "backups never read": partial(_never_read, "/betabucket.v1.BackupService/Backup", b"", 200),
        "replies never read": partial(_never_read, f"{SELECT}Batch", batch("feed", 20_000), 200),
        "huge batches given up": partial(_give_up, f"{SELECT}Batch", batch("wide", 65_536), 50),
        "analyses given up": partial(
            _give_up, "/betabucket.v1.AnalysisService/Analyze", analyze, 50
        ),
        "posteriors given up": partial(_give_up, f"{bandits}/ListPosteriors", posteriors, 200),
    }


def _be_greedy(name, address, started, over):
    started.set()
    _greedy_callers()[name](address, over)


def greedy_callers(folder, seed, seconds):
    """The greedy caller is a process of its own, so that it takes no GIL from the timed one."""
    figures, failures = {}, []
    with Victim(folder / "data", eager=False) as server, Client(server.address) as client:
        _fill(client, np.random.default_rng(seed))
        for name in _greedy_callers():
            before = server.resident_bytes()
            with _beside(name, server.address), ThreadPoolExecutor(1) as pool:
                administering = pool.submit(_administer, server, seconds)
                selects = _time_selects(client.bandit("wide"), seconds)
                admin_calls, peak = administering.result()
            p99, growth = np.percentile(selects, 99) * 1000, (peak - before) / 1e6
            figures[name] = (
                f"select p99 {p99:.1f} ms over {len(selects):,}; "
                f"slowest admin call {max(admin_calls) * 1000:.0f} ms; memory {growth:+.0f} MB"
            )
            if p99 > MOST_P99_MS or growth > MOST_GROWTH_MB:
                failures.append(name)
    assert not failures, "\n".join([f"{failures} failed:", *map(": ".join, figures.items())])
    return figures


def _fill(client, random):
    client.create_bandit("feed", ["a", "b"]).select("one")
    client.create_bandit("wide", [f"arm-{number}" for number in range(1500)]).select("one")
    arms = [f"arm-{number}" for number in range(10)]
    large = client.create_bandit("large", arms)
    segments = [f"user-{number}" for number in range(_SEGMENTS)]
    chosen, successes = random.choice(arms, _SEGMENTS).tolist(), random.integers(20, size=_SEGMENTS)
    large.record(segments, chosen, 200, successes)


@contextmanager
def _beside(name, address):
    processes = multiprocessing.get_context("forkserver")
    started, over = processes.Event(), processes.Event()
    process = processes.Process(target=_be_greedy, args=[name, address, started, over], daemon=True)
    process.start()
    try:
        assert started.wait(60), "the greedy caller did not start"
        yield
        assert process.is_alive(), "the greedy caller failed"
    finally:
        over.set()
        process.join(30)
        process.kill()


def _time_selects(bandit, seconds):
    """One each 5 ms, timed from when it was due, so that a stall counts for all that it delays."""
    began, taken = time.monotonic(), []
    for due in np.arange(began, began + seconds, 0.005):
        time.sleep(max(0, due - time.monotonic()))
        bandit.select("one")
        taken.append(time.monotonic() - due)
    return taken


def _administer(server, seconds):
    """The times of admin calls, any of which raises if it gets no answer, and the peak of memory."""
    end, taken, peak = time.monotonic() + seconds, [], 0
    with Client(server.address) as admin:
        while (began := time.monotonic()) < end:
            admin.bandit("feed").add_arms([f"arm-{len(taken)}"])
            taken.append(time.monotonic() - began)
            assert health_of(server.address) == "SERVING"
            peak = max(peak, server.resident_bytes())
            time.sleep(0.1)
    return taken, peak
