"""Prometheus metrics of the server's state, read when they are scraped."""

import time
from collections import defaultdict
from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from betabucket_server.model.state.ledger import Status
from betabucket_server.rpc.health import Health
from betabucket_server.rpc.lanes import Lanes
from betabucket_server.service.registry import Registry
from betabucket_server.service.upkeep import Upkeep
from betabucket_server.service.view import Gauges

LABELLED_BANDITS = 200
THE_REST = "(other)"  # No bandit can have this name.


# Each metric of a bandit: the field of `Gauges` that has it, and what it means.
_OF_BANDITS = {
    "decisions_total": ("decisions_served", "Decisions served here."),
    "cap_overflow_total": (
        "decisions_over_cap",
        "Decisions served here past max_arm_share, for want of eligible arms.",
    ),
    "pending_decisions": ("pending", "Decisions that wait for their windows to close."),
    "active_arms": ("active_arms", "Arms in the pool."),
    "state_bytes": ("state_bytes", "Memory of the cells and the ledger."),
    "journal_bytes": ("journal_bytes", "The journal since the last snapshot."),
}


class StateCollector(Collector):
    def __init__(self, registry: Registry, upkeep: Upkeep, health: Health, lanes: Lanes) -> None:
        self._registry, self._upkeep, self._health, self._lanes = registry, upkeep, health, lanes

    def collect(self) -> Iterator[Metric]:
        lag = time.monotonic() - self._upkeep.caught_up_at
        for name, text, value in (
            ("ready", "1 once loaded, until it drains.", self._health.ready),
            ("store_up", "1 while the store takes writes.", self._health.writable),
            ("journal_lag_seconds", "Time since every journal was read to its end.", lag),
            ("bandits", "Bandits loaded.", len(self._registry.loaded())),
            ("unreadable_bandits", "Bandits not served here.", len(self._registry.stopped())),
        ):
            yield GaugeMetricFamily(f"betabucket_{name}", text, value)
        calls = GaugeMetricFamily(
            "betabucket_calls_in_flight", "Calls running or waiting.", labels=["lane"]
        )
        for name, lane in self._lanes.items():
            calls.add_metric([name], len(lane.calls))
        yield calls
        yield from self._of_bandits()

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
        updates = CounterMetricFamily(
            "betabucket_updates", "Updates through all replicas.", labels=["bandit", "status"]
        )
        for label, bandits in labelled.items():
            for status in Status:
                updates.add_metric([label, status.name], sum(b.updates[status] for b in bandits))
        yield updates
