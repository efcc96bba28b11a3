"""Prometheus metrics of the server's state, read when they are scraped."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from betabucket_server.model.state.ledger import Status
from betabucket_server.rpc.health import Health
from betabucket_server.rpc.lanes import Lanes
from betabucket_server.service.live import LiveBandit
from betabucket_server.service.registry import Registry
from betabucket_server.service.upkeep import Upkeep

LABELLED_BANDITS = 200
THE_REST = "(other)"  # No bandit can have this name.


class _Figure(NamedTuple):
    name: str
    text: str
    read: Callable[[LiveBandit], float]


_FIGURES = (
    _Figure("decisions_total", "Decisions served here.", lambda live: live.decisions_served),
    _Figure(
        "cap_overflow_total",
        "Decisions served here past max_arm_share, for want of eligible arms.",
        lambda live: live.decisions_over_cap,
    ),
    _Figure(
        "pending_decisions",
        "Decisions that wait for their windows to close.",
        lambda live: live.bandit.arms.table["pending"].sum(),
    ),
    _Figure("active_arms", "Arms in the pool.", lambda live: len(live.bandit.arms.active)),
    _Figure(
        "state_bytes",
        "Memory of the cells and the ledger.",
        lambda live: live.bandit.cells.grid.nbytes + live.bandit.outcomes.ledger.nbytes,
    ),
    _Figure("journal_bytes", "The journal since the last snapshot.", lambda live: live.backlog),
)


class StateCollector(Collector):
    def __init__(self, registry: Registry, upkeep: Upkeep, health: Health, lanes: Lanes) -> None:
        self._registry, self._upkeep, self._health, self._lanes = registry, upkeep, health, lanes

    def collect(self) -> Iterator[Metric]:
        yield from self._of_server()
        yield from self._of_bandits()

    def _of_server(self) -> Iterator[Metric]:
        lag = time.monotonic() - self._upkeep.caught_up_at
        for name, text, value in (
            ("ready", "1 once loaded, until it drains.", self._health.ready),
            ("store_up", "1 while the store takes writes.", self._health.writable),
            ("journal_lag_seconds", "Time since every journal was read to its end.", lag),
            ("bandits", "Bandits loaded.", len(self._registry.loaded())),
        ):
            yield GaugeMetricFamily(f"betabucket_{name}", text, value)
        calls = GaugeMetricFamily(
            "betabucket_calls_in_flight", "Calls running or waiting.", labels=["lane"]
        )
        for name, lane in self._lanes.items():
            calls.add_metric([name], len(lane.calls))
        yield calls

    def _of_bandits(self) -> Iterator[Metric]:
        """The oldest have labels of their own: all replicas agree on those, and they stay put."""
        bandits = self._registry.loaded()
        bandits.sort(key=lambda live: (live.bandit.definition.created_at, live.name))
        totals: dict[str, list[float]] = defaultdict(lambda: [0.0] * (len(_FIGURES) + len(Status)))
        for rank, live in enumerate(bandits):
            with live.lock:
                values = [figure.read(live) for figure in _FIGURES]
                values += [live.bandit.outcomes.status_counts[status] for status in Status]
            label = live.name if rank < LABELLED_BANDITS else THE_REST
            totals[label] = [a + float(b) for a, b in zip(totals[label], values, strict=True)]

        for column, (name, text, _) in enumerate(_FIGURES):
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"betabucket_{name}", text, labels=["bandit"])
            for label, sums in totals.items():
                family.add_metric([label], sums[column])
            yield family
        updates = CounterMetricFamily(
            "betabucket_updates", "Updates through all replicas.", labels=["bandit", "status"]
        )
        for label, sums in totals.items():
            for status, count in zip(Status, sums[len(_FIGURES) :], strict=True):
                updates.add_metric([label, status.name], count)
        yield updates
