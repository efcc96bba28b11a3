"""A server's life: bind, load, serve, drain."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from typing import Self

import grpc

from betabucket_server.journal.contract import Store
from betabucket_server.model import limits
from betabucket_server.rpc import health, reflection
from betabucket_server.rpc.addresses import Address
from betabucket_server.rpc.admission import MAX_CALLS, Lanes
from betabucket_server.rpc.analysis_servicer import AnalysisServicer
from betabucket_server.rpc.backup_servicer import BackupServicer
from betabucket_server.rpc.gate import Gate
from betabucket_server.rpc.gauges import StateCollector
from betabucket_server.rpc.handlers import Servicer
from betabucket_server.rpc.metrics import CallMetrics, metrics_page
from betabucket_server.rpc.security import Security
from betabucket_server.rpc.servicer import BanditServicer
from betabucket_server.rpc.warmup import warm_up
from betabucket_server.service.registry import Registry
from betabucket_server.service.upkeep import BACKLOG_BYTES, Upkeep

DRAIN_SECONDS = 10.0
CONNECTION_AGE = 120.0

_HEALTH_WORKERS = 8
_HEALTH_CALLS = 10_000  # Room for every client to come back at once after a restart.
_OPTIONS = (
    ("grpc.so_reuseport", 0),  # Or a second server would quietly take half the traffic.
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    # Find the clients that vanished, and let clients ping as often as gRPC's libraries will.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
)


def servicers(registry: Registry) -> list[Servicer]:
    return [BanditServicer(registry), AnalysisServicer(registry), BackupServicer(registry)]


class Server:
    """Answers at `address` from the moment it is made. It owns the store, and closes it.

    While it is being made it answers health checks, and refuses all else as UNAVAILABLE.
    """

    def __init__(
        self,
        store: Store,
        listen: str = "127.0.0.1:0",
        *,
        seed: int | None = None,
        backlog_bytes: int = BACKLOG_BYTES,
        security: Security | None = None,
        metrics: str | None = None,
        max_calls: int = MAX_CALLS,
        connection_age: float = CONNECTION_AGE,
        context_samples: bool = True,
        prepare: Callable[[], None] = warm_up,
    ) -> None:
        """`prepare` compiles the kernels, after the port is bound and before bandits are loaded."""
        security = security or Security()
        self.registry = Registry(store, seed, context_samples)
        self.upkeep = Upkeep(self.registry, backlog_bytes)
        self.lanes, self._metrics = Lanes(max_calls), CallMetrics()
        self._gate = Gate(security.tokens, self.lanes, self._metrics)
        self.health = health.Health(self._offer_services(), self._store_is_up)
        self._grace = 0.0
        with ExitStack() as running:  # A failed start unwinds as a stop does, last thing first.
            running.callback(store.close)
            self.metrics_address = running.enter_context(self._page(metrics)) if metrics else None
            self._listen(Address.parse(listen), security, connection_age)
            running.callback(self._drain)
            prepare()
            self.registry.load_all()
            self.upkeep.settle()
            self.upkeep.start()
            self._gate.open = self.health.ready = True
            self._running = running.pop_all()

    def _offer_services(self) -> list[str]:
        ours = servicers(self.registry)
        names = [servicer.descriptor.full_name for servicer in ours]
        for servicer in ours:
            self._gate.add(servicer)
        describer = reflection.ReflectionServicer([*names, health.SERVICE])
        for name in reflection.NAMES:
            self._gate.add(describer, name)
        return names

    def _store_is_up(self) -> bool:
        refusing = any(live.store_down for live in self.registry.loaded())
        return self.upkeep.store_reachable and not refusing

    def _page(self, address: str) -> AbstractContextManager[Address]:
        registry = self._metrics.registry
        registry.register(StateCollector(self.registry, self.upkeep, self.health, self.lanes))
        return metrics_page(Address.parse(address), registry)

    def _listen(self, address: Address, security: Security, connection_age: float) -> None:
        security.check_exposure(address)
        credentials = security.credentials()
        self._health_workers = ThreadPoolExecutor(_HEALTH_WORKERS, thread_name_prefix="health")
        self._grpc = grpc.server(
            self._health_workers,
            handlers=[self._gate],
            # A client looks its name up again, and finds new replicas, only when it reconnects.
            options=[*_OPTIONS, ("grpc.max_connection_age_ms", round(connection_age * 1000))],
            maximum_concurrent_rpcs=sum(lane.capacity for lane in self.lanes.all) + _HEALTH_CALLS,
        )
        try:
            if credentials is None:
                port = self._grpc.add_insecure_port(str(address))
            else:
                port = self._grpc.add_secure_port(str(address), credentials)
        except RuntimeError:
            address.require_free()
            raise address.unusable("gRPC could not use the port or the certificate") from None
        self.address = str(address._replace(port=port))
        self.health.offer(self._grpc)
        self._grpc.start()

    def _drain(self) -> None:
        self.health.ready = False
        drained = self._grpc.stop(self._grace)
        self.health.close()
        drained.wait()
        for workers in (*self.lanes.all, self._health_workers):
            workers.shutdown()
        if self._gate.open:  # After a failed start, no last snapshot is to touch the store.
            self.upkeep.stop()

    def stop(self, grace: float = DRAIN_SECONDS) -> None:
        """Give the calls under way `grace` seconds to finish, then close the store."""
        self._grace = grace
        self._running.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
