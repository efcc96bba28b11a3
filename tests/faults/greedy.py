"""Times one caller's selects and admin calls beside each kind of greedy caller."""

import multiprocessing
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle

import numpy as np

from betabucket import Client
from betabucket.v1 import analysis_service_pb2 as analysis
from betabucket.v1 import bandit_service_pb2 as api
from tests.faults.processes import Victim
from tests.operating import channel_to, health_of

BANDITS = "/betabucket.v1.BanditService"
SELECT = f"{BANDITS}/Select"
ANALYZE = "/betabucket.v1.AnalysisService/Analyze"
BACKUP = "/betabucket.v1.BackupService/Backup"
HEALTH = "/grpc.health.v1.Health"
REFLECTION = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
NO_READING = ("grpc.http2.bdp_probe", 0)  # or gRPC would take in megabytes unasked

MOST_P99_MS = 50
MOST_GROWTH_MB = 1000
# For each second of the scenario's size
_IDLE_CALLS, _UNREAD_CALLS, _SEGMENTS = 200, 20, 50_000
_LEAST_SECONDS_TO_JUDGE = 5  # or there are too few selects for a p99
_OPENED_PER_SECOND = 400
_SELECT_INTERVAL = 0.02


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


def _hold(open_call, count, address, over, *options):
    """Open calls one by one, at a rate that the server can take in, and keep them all open."""
    with channel_to(address, *options) as channel, ExitStack() as calls:
        for _ in range(count):
            open_call(channel, calls)
            over.wait(1 / _OPENED_PER_SECOND)
        over.wait()


def _send_nothing(path, count, address, over):
    def open_call(channel, calls):
        calls.enter_context(silent_calls(channel, path, 1))

    _hold(open_call, count, address, over)


def _never_read(path, request, count, address, over):
    def open_call(channel, calls):
        calls.callback(channel.unary_stream(path)(request).cancel)

    _hold(open_call, count, address, over, NO_READING)


def _give_up(path, request, per_second, address, over):
    """Calls that are given too little time, on and on."""
    with channel_to(address) as channel:
        call, recent = channel.unary_unary(path), deque(maxlen=per_second)
        while not over.wait(1 / per_second):
            recent.append(call.future(request, timeout=0.5))  # gRPC cancels one that is dropped.


def _greedy_callers(seconds):
    def batch(bandit, rows):
        contexts = {"rows": rows, "segments": ["one"] * rows}
        request = api.SelectBatchRequest(bandit=bandit, contexts=contexts)
        return f"{SELECT}Batch", request.SerializeToString()

    idle, unread = round(_IDLE_CALLS * seconds), round(_UNREAD_CALLS * seconds)
    analyze = analysis.AnalyzeRequest(bandit="large").SerializeToString()
    listing = api.ListPosteriorsRequest(bandit="large").SerializeToString()
    return {
        "none": lambda address, over: over.wait(),
        "idle reflection streams": partial(_send_nothing, REFLECTION, idle),
        "selects with no body": partial(_send_nothing, SELECT, idle),
        "admin calls with no body": partial(_send_nothing, f"{BANDITS}/AddArms", idle),
        "health checks with no body": partial(_send_nothing, f"{HEALTH}/Check", idle),
        "health watches": partial(_never_read, f"{HEALTH}/Watch", b"", idle),
        "backups never read": partial(_never_read, BACKUP, b"", unread),
        "replies never read": partial(_never_read, *batch("feed", 20_000), unread),
        "huge batches given up": partial(_give_up, *batch("wide", 65_536), 50),
        "analyses given up": partial(_give_up, ANALYZE, analyze, 50),
        "posteriors given up": partial(_give_up, f"{BANDITS}/ListPosteriors", listing, 200),
    }


def _be_greedy(name, seconds, address, started, over):
    caller = _greedy_callers(seconds)[name]
    started.set()
    caller(address, over)


def greedy_callers(folder, seed, seconds):
    """The greedy caller is a process of its own, so that it takes no GIL from the timed one."""
    figures, failures = {}, []
    with Victim(folder / "data", eager=False) as server, Client(server.address) as client:
        _fill(client, np.random.default_rng(seed), round(_SEGMENTS * seconds))
        bandits = [client.bandit(name) for name in client.list_bandits()]
        for name in _greedy_callers(seconds):
            before = server.resident_bytes()
            with _beside(name, seconds, server.address), ThreadPoolExecutor(1) as pool:
                administering = pool.submit(_administer, server, seconds)
                selects = _time_selects(bandits, seconds)
                admin_calls, peak = administering.result()
            p99, growth = np.percentile(selects, 99) * 1000, (peak - before) / 1e6
            figures[name] = (
                f"select p99 {p99:.1f} ms over {len(selects):,}; "
                f"slowest admin call {max(admin_calls) * 1000:.0f} ms; memory {growth:+.0f} MB"
            )
            too_slow = p99 > MOST_P99_MS and seconds >= _LEAST_SECONDS_TO_JUDGE
            if too_slow or growth > MOST_GROWTH_MB:
                failures.append(name)
    assert not failures, "\n".join([f"{failures} failed:", *map(": ".join, figures.items())])
    return figures


def _fill(client, random, count):
    client.create_bandit("feed", ["a", "b"]).select("one")
    client.create_bandit("wide", [f"arm-{number}" for number in range(1500)]).select("one")
    arms = [f"arm-{number}" for number in range(10)]
    large = client.create_bandit("large", arms)
    segments = [f"user-{number}" for number in range(count)]
    chosen, successes = random.choice(arms, count).tolist(), random.integers(20, size=count)
    large.record(segments, chosen, 200, successes)
    large.select("one")


@contextmanager
def _beside(name, seconds, address):
    processes = multiprocessing.get_context("forkserver")
    started, over = processes.Event(), processes.Event()
    arguments = name, seconds, address, started, over
    process = processes.Process(target=_be_greedy, args=arguments, daemon=True)
    process.start()
    try:
        assert started.wait(60), "the greedy caller did not start"
        yield
        assert process.is_alive(), "the greedy caller failed"
    finally:
        over.set()
        process.join(30)
        process.kill()


def _time_selects(bandits, seconds):
    """Each is timed from when it was due, so that a stall counts for all that it delays."""
    began, taken = time.monotonic(), []
    for due, bandit in zip(np.arange(began, began + seconds, _SELECT_INTERVAL), cycle(bandits)):
        time.sleep(max(0, due - time.monotonic()))
        bandit.select("one")
        taken.append(time.monotonic() - due)
    return taken


def _administer(server, seconds):
    """The times of admin calls, which raise if they get no answer, and the peak of memory."""
    end, taken, peak = time.monotonic() + seconds, [], 0
    with Client(server.address) as admin:
        while (began := time.monotonic()) < end:
            admin.bandit("feed").add_arms([f"arm-{len(taken)}"])
            taken.append(time.monotonic() - began)
            assert health_of(server.address) == "SERVING"
            peak = max(peak, server.resident_bytes())
            time.sleep(0.1)
    return taken, peak
