"""The Prometheus endpoint, and the metrics of the server's state, read as it is scraped."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from betabucket_server.model import limits
from betabucket_server.model.state.decisions.ledger_bits import Status
from betabucket_server.rpc.addresses import Address
from betabucket_server.rpc.health import Health
from betabucket_server.rpc.lanes import Lanes
from betabucket_server.service.decision_log.log import DecisionLog
from betabucket_server.service.registry import Registry
from betabucket_server.service.upkeep import Upkeep
from betabucket_server.service.views.view import Gauges

LABELLED_BANDITS = 200
THE_REST = "(other)"  # No bandit can have this name.


# Each metric of a bandit: the field of `Gauges` that has it, and what it means.
_OF_BANDITS = {
    "decisions_total": ("decisions_served", "Decisions served here."),
    "cap_overflow_total": (
        "decisions_over_cap",
        "Decisions served here past max_arm_share, for want of eligible arms.",
    ),
    "over_limit_total": ("rows_over_limit", "Rows not counted here, for want of room."),
    "pending_decisions": ("pending", "Decisions that wait for their windows to close."),
    "active_arms": ("active_arms", "Arms in the pool."),
    "state_bytes": ("state_bytes", "Memory of the cells and the ledger."),
    "journal_bytes": ("journal_bytes", "The journal since the last snapshot."),
}


@contextmanager
def metrics_endpoint(address: Address, *collectors: Collector) -> Iterator[Address]:
    """Serve the metrics over HTTP, and give the address that was bound."""
    registry = CollectorRegistry()  # Each server has its own, so that two can share a process.
    ProcessCollector(registry=registry)
    for collector in collectors:
        registry.register(collector)
    try:
        http, _ = start_http_server(address.port, str(address.host), registry)
    except OSError as error:
        raise address.unusable(error.strerror) from None
    with http:
        try:
            yield address._replace(port=http.server_port)
        finally:
            http.shutdown()


def _of_log(log: DecisionLog | None) -> Iterator[Metric]:
    written, dropped = (log.written, log.dropped) if log else (0, 0)
    name, erasures = "betabucket_log", len(log.erasures) if log else 0
    yield CounterMetricFamily(f"{name}_written_rows", "Rows in the decision log.", written)
    yield CounterMetricFamily(f"{name}_dropped_rows", "Rows that it could not take.", dropped)
    yield GaugeMetricFamily(f"{name}_pending_erasures", "Deletions yet to reach it.", erasures)


class StateCollector(Collector):
    def __init__(self, registry: Registry, upkeep: Upkeep, health: Health, lanes: Lanes) -> None:
        self._registry, self._upkeep, self._health, self._lanes = registry, upkeep, health, lanes

    def collect(self) -> Iterator[Metric]:
        lag, clock = time.monotonic() - self._upkeep.caught_up_at, self._registry.clock
        for name, text, value in (
            ("ready", "1 once loaded, until it drains.", self._health.ready),
            ("store_up", "1 while the store takes writes.", self._health.writable),
            ("journal_lag_seconds", "Time since every journal was read to its end.", lag),
            ("clock_step_seconds", "A step of the clock that is not yet believed.", clock.step),
            ("bandits", "Bandits loaded.", len(self._registry.loaded())),
            ("unreadable_bandits", "Bandits not served here.", len(self._registry.stopped())),
            ("lost_bandits", "Bandits held here that the store lost.", len(self._registry.lost())),
        ):
            yield GaugeMetricFamily(f"betabucket_{name}", text, value)
        calls = GaugeMetricFamily(
            "betabucket_calls_in_flight", "Calls running or waiting.", labels=["lane"]
        )
        for name, lane in self._lanes.items():
            calls.add_metric([name], len(lane.calls))
        yield calls
        yield from self._of_bandits()
        yield from _of_log(self._registry.decision_log)

    def _of_bandits(self) -> Iterator[Metric]:
        """The oldest have labels of their own: all replicas agree on those, and they stay put."""
        read = {live.name: Gauges(live) for live in self._registry.loaded()}
        labelled = defaultdict(list)
        for rank, name in enumerate(sorted(read, key=lambda name: (read[name].created_at, name))):
            labelled[name if rank < LABELLED_BANDITS else THE_REST].append(read[name])

        for name, (field, text) in _OF_BANDITS.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"betabucket_{name}", text, labels=["bandit"])
            for label, bandits in labelled.items():
                family.add_metric([label], sum(getattr(each, field) for each in bandits))
            yield family
        used = GaugeMetricFamily(
            "betabucket_limit_used_ratio",
            "The share of a limit in use.",
            labels=["bandit", "limit"],
        )
        used.add_metric(["", "bandits"], len(read) / limits.BANDITS)
        for label, bandits in labelled.items():
            for limit in bandits[0].shares_used:
                used.add_metric([label, limit], max(each.shares_used[limit] for each in bandits))
        yield used
        updates = CounterMetricFamily(
            "betabucket_updates", "Updates through all replicas.", labels=["bandit", "status"]
        )
        for label, bandits in labelled.items():
            for status in Status:
                updates.add_metric([label, status.name], sum(b.updates[status] for b in bandits))
        yield updates
