"""A server's life: bind, load, serve, drain."""

from concurrent.futures import ThreadPoolExecutor
from typing import Self

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from betabucket_server.journal.contract import Store
from betabucket_server.model import limits
from betabucket_server.rpc.handlers import Servicer, add_servicer
from betabucket_server.rpc.servicer import BanditServicer
from betabucket_server.service.registry import Registry
from betabucket_server.service.upkeep import BACKLOG_BYTES, Upkeep
from betabucket_server.service.warmup import warm_up

WORKERS = 32
DRAIN_SECONDS = 10.0


class CannotListen(OSError):
    """The address is taken, or is not this machine's."""


class Server:
    """Answers at `address` from the moment it is made. It owns the store, and closes it."""

    def __init__(
        self,
        store: Store,
        listen: str = "127.0.0.1:0",
        *,
        seed: int | None = None,
        backlog_bytes: int = BACKLOG_BYTES,
    ) -> None:
        self.registry = Registry(store, seed)
        self.upkeep = Upkeep(self.registry, backlog_bytes)
        self._workers = ThreadPoolExecutor(WORKERS, thread_name_prefix="call")
        options = [
            ("grpc.so_reuseport", 0),  # Or a second server would quietly take half the traffic.
            ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
        ]
        self._grpc = grpc.server(self._workers, options=options)
        self._health = health.HealthServicer()
        try:
            self.address = self._bind(listen)
            self._offer([BanditServicer(self.registry)])
            warm_up()
            self.registry.load_all()
            self.upkeep.settle()
        except BaseException:
            store.close()
            raise
        self.upkeep.start()
        self._grpc.start()

    def _bind(self, listen: str) -> str:
        try:
            port = self._grpc.add_insecure_port(listen)
        except RuntimeError:
            raise CannotListen(f"cannot listen on {listen}; is the port in use?") from None
        return f"{listen.rpartition(':')[0]}:{port}"

    def _offer(self, servicers: list[Servicer]) -> None:
        names = [servicer.descriptor.full_name for servicer in servicers]
        for servicer, name in zip(servicers, names, strict=True):
            add_servicer(self._grpc, servicer)
            self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._grpc)
        names += [health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._grpc)

    def stop(self, grace: float = DRAIN_SECONDS) -> None:
        """Finish the calls under way, then close the store."""
        self._health.enter_graceful_shutdown()
        self._grpc.stop(grace).wait()
        self._workers.shutdown()
        self.upkeep.stop()
        self.registry.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
