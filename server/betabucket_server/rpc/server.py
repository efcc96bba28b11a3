"""A server's life: bind, load, serve, drain."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from typing import Self

from betabucket_server.journal.contract import Store
from betabucket_server.rpc import health
from betabucket_server.rpc.addresses import Address
from betabucket_server.rpc.call_metrics import CallMetrics
from betabucket_server.rpc.gate import Gate
from betabucket_server.rpc.grpc_front.listener import Listener
from betabucket_server.rpc.http_front.listener import HttpListener
from betabucket_server.rpc.lanes import MAX_CALLS, open_lanes, serving
from betabucket_server.rpc.methods.table import SERVICES
from betabucket_server.rpc.metrics import StateCollector, metrics_endpoint
from betabucket_server.rpc.security import Security
from betabucket_server.rpc.warmup import warm_up
from betabucket_server.service.decision_log.log import DecisionLog
from betabucket_server.service.journaling.clock import Clock
from betabucket_server.service.registry import Registry
from betabucket_server.service.upkeep import BACKLOG_BYTES, Upkeep

DRAIN_SECONDS = 10.0
CONNECTION_AGE = 120.0


class Server:
    """Answers at `address` from the moment it is made. It owns the store, and closes it.

    While it is being made it answers health checks, and refuses all else as UNAVAILABLE.
    """

    def __init__(
        self,
        store: Store,
        listen: str = "127.0.0.1:0",
        *,
        http: str | None = None,
        http_hosts: Collection[str] = (),
        seed: int | None = None,
        backlog_bytes: int = BACKLOG_BYTES,
        security: Security | None = None,
        metrics: str | None = None,
        max_calls: int = MAX_CALLS,
        connection_age: float = CONNECTION_AGE,
        context_samples: bool = True,
        clock: Clock | None = None,
        decision_log: DecisionLog | None = None,
        prepare: Callable[[], None] = warm_up,
    ) -> None:
        """`prepare` compiles the kernels, after the port is bound and before bandits are loaded."""
        security = security or Security()
        self.registry = Registry(store, seed, context_samples, clock, decision_log)
        self.upkeep = Upkeep(self.registry, backlog_bytes)
        self.lanes, calls = open_lanes(max_calls), CallMetrics()
        self._gate = Gate(self.registry, security.tokens, self.lanes, calls)
        self.health = health.Health(
            SERVICES,
            self._store_is_up,
            lambda: not (self.registry.stopped() or self.registry.lost()),
        )
        self.listener = Listener(self._gate, self.lanes, self.health, connection_age)
        self.http: HttpListener | None = None
        self._grace = 0.0
        with ExitStack() as running:  # A failed start unwinds as a stop does, last thing first.
            running.callback(store.close)
            self.metrics_address: Address | None = None
            if metrics:
                state = StateCollector(self.registry, self.upkeep, self.health, self.lanes)
                endpoint = metrics_endpoint(Address.parse(metrics), calls, state)
                self.metrics_address = running.enter_context(endpoint)
            if decision_log:
                running.enter_context(decision_log.running(lambda: self.registry.clock.read()[0]))
            running.enter_context(serving(self.lanes))
            self.address = str(self.listener.start(Address.parse(listen), security))
            running.callback(self._drain)
            if http:
                fronted = self._gate, self.lanes, self.health, security
                self.http = HttpListener(Address.parse(http), *fronted, http_hosts, connection_age)
            prepare()
            self.registry.load_all()
            self.registry.resume_clock()
            self.upkeep.settle()
            self.upkeep.start()
            self._gate.open = self.health.ready = True
            self._running = running.pop_all()

    def _store_is_up(self) -> bool:
        refusing = any(live.store_down for live in self.registry.loaded())
        return self.upkeep.store_reachable and not refusing

    def _drain(self) -> None:
        self.health.ready = False
        if self.http:
            self.http.begin_to_stop(self._grace)
        self.listener.stop(self._grace)
        if self.http:
            self.http.wait_until_stopped()
        for lane in self.lanes.values():
            lane.shutdown()
        if self._gate.open:  # After a failed start, upkeep must not write its last snapshots.
            self.upkeep.stop()

    def stop(self, grace: float = DRAIN_SECONDS) -> None:
        """Give the calls under way `grace` seconds to finish, then close the store."""
        self._grace = grace
        self._running.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
