"""One-row calls as JSON over HTTP, beside gRPC. It needs wrk, as from `apt-get install wrk`."""

import json
import re
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import NamedTemporaryFile

import grpc

from benchmarks.empty_call import empty_server
from benchmarks.singles import NO_PROXY, best_empty_rate
from benchmarks.timing import Figure, race
from benchmarks.workload import SEGMENTS, Workload
from betabucket import Bandit, Client
from betabucket.v1.bandit_service_pb2 import SelectRequest
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from betabucket_cli.serving.server_process import temporary_server

SERVICE = "/betabucket.v1.BanditService"
CONNECTIONS, SECONDS, ROUNDS = 64, 2, 3
IDS = 128 * len(SEGMENTS)  # more than a round can send, so that no update is a duplicate


def rate_in_wrk(url: str, requests: list[dict[str, object]]) -> tuple[float, int]:
    """Post the requests in turn, and return the calls a second and their number."""
    script = Path(__file__).with_suffix(".lua")
    with NamedTemporaryFile("w") as bodies:
        print(*map(json.dumps, requests), sep="\n", file=bodies, flush=True)
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "-s", str(script)]
        printed = subprocess.check_output(["wrk", *options, url, "--", bodies.name], text=True)
    if "Non-2xx" in printed or "Socket errors" in printed:
        raise SystemExit(f"some calls failed:\n{printed}")
    calls, rate = re.findall(r"(?s)(\d+) requests in.*Requests/sec: *([\d.]+)", printed)[0]
    return float(rate), int(calls)


def select_rate(url: str, bandit: Bandit) -> float:
    selects = [{"bandit": bandit.name, "segment": segment} for segment in SEGMENTS]
    return rate_in_wrk(f"{url}{SERVICE}/Select", selects)[0]


def update_rate(url: str, bandit: Bandit) -> float:
    ids = bandit.select_batch(SEGMENTS * (IDS // len(SEGMENTS))).ids
    updates = [
        {"bandit": bandit.name, "id": each, "reward": int(row % 20 == 0)}
        for row, each in enumerate(ids)
    ]
    before = sum(arm.trials for arm in bandit.arms())
    rate, calls = rate_in_wrk(f"{url}{SERVICE}/Update", updates)
    if (counted := sum(arm.trials for arm in bandit.arms()) - before) < calls:
        raise SystemExit(f"{calls:,} updates were answered, and only {counted:,.0f} counted")
    return rate


def lone_selects(address: str, url: str, name: str) -> dict[str, float]:
    """Each through Python's plainest client, from fields in to fields out."""
    fields = {"bandit": name, "segment": SEGMENTS[7]}
    with (
        grpc.insecure_channel(address, NO_PROXY) as channel,
        closing(HTTPConnection(url.removeprefix("http://"))) as http,
    ):
        stub = BanditServiceStub(channel)

        def over_http() -> object:
            body, headers = json.dumps(fields).encode(), {"content-type": "application/json"}
            http.request("POST", f"{SERVICE}/Select", body, headers)
            return json.load(http.getresponse())["arm"]

        contenders = {"http": over_http, "grpc": lambda: stub.Select(SelectRequest(**fields)).arm}
        return race(contenders, summary=statistics.median)


def measure() -> Iterator[Figure]:
    if not shutil.which("wrk"):
        print("  skipped: wrk is not installed")
        return
    with (
        temporary_server("--http", "0") as server,
        Client(server.address, timeout=60) as client,
        empty_server() as empty_address,
    ):
        bandit, url = Workload(100).bandit(client), server.url
        rounds = [
            (best_empty_rate(empty_address), select_rate(url, bandit), update_rate(url, bandit))
            for _ in range(ROUNDS)
        ]
        empty, selects, updates = map(statistics.median, zip(*rounds, strict=True))
        yield Figure("empty gRPC call, best rate from threads or tasks", empty, "calls/s")
        yield Figure(f"one-row selects on {CONNECTIONS} connections", selects, "calls/s")
        yield Figure("… ÷ empty call's best rate", selects / empty, "×", at_least=3)
        yield Figure(f"durable one-row updates on {CONNECTIONS} connections", updates, "calls/s")
        yield Figure("… ÷ empty call's best rate", updates / empty, "×", at_least=2)

        took = lone_selects(server.address, url, bandit.name)
        yield Figure("a lone select over gRPC, median", took["grpc"] * 1e6, "µs")
        yield Figure("a lone select over HTTP, median", took["http"] * 1e6, "µs")
        yield Figure("… ÷ gRPC's", took["http"] / took["grpc"], "×", at_most=1)
