"""Prometheus metrics of calls: how each ended, and how long it took.

Prometheus' own counters take three locks for each call. These take one for a whole merged batch.
"""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from math import inf
from time import perf_counter

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from betabucket_server.rpc.methods.errors import ALL_CODES

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, inf)
_BOUNDS = [*map(floatToGoString, _SECONDS)]


class MethodTotals:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # A series that begins at its first failure shows no increase, so all begin at 0.
        self._by_code = defaultdict(int, dict.fromkeys(sorted(ALL_CODES), 0))
        self._by_duration, self._seconds = [0] * len(_SECONDS), 0.0

    def count(self, code: str, calls: int = 1, arrivals: Iterable[float] = ()) -> None:
        """`arrivals` are the `perf_counter` readings of those that are to be timed."""
        now = perf_counter()
        with self._lock:
            self._by_code[code] += calls
            for arrived in arrivals:
                self._by_duration[bisect_left(_SECONDS, now - arrived)] += 1
                self._seconds += now - arrived

    def add_to(self, calls: CounterMetricFamily, times: HistogramMetricFamily, name: str) -> None:
        with self._lock:
            for code, count in self._by_code.items():
                calls.add_metric([name, code], count)
            within = list(zip(_BOUNDS, accumulate(self._by_duration), strict=True))
            times.add_metric([name], within, self._seconds)


class CallMetrics(Collector):
    def __init__(self) -> None:
        self.by_method: dict[str, MethodTotals] = defaultdict(MethodTotals)

    def collect(self) -> Iterator[Metric]:
        calls = CounterMetricFamily(
            "betabucket_calls", "Calls, by status.", labels=["method", "code"]
        )
        times = HistogramMetricFamily(
            "betabucket_call_seconds",
            "Time from a call's arrival to its reply, the wait for a worker included.",
            labels=["method"],
        )
        for name, totals in list(self.by_method.items()):
            totals.add_to(calls, times, name)
        yield from (calls, times)
