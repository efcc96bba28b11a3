"""The standard health service, whose Watch streams hold no thread and end when the server drains.

The service "" says whether this server can select, and stays SERVING while the store is down: that
may be so for every replica at once, and a balancer would then have nowhere to send selects. For the
same reason a bandit that cannot be read shows only in a service of its own.
"""

import logging
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

log = logging.getLogger(__name__)

SERVICE = "grpc.health.v1.Health"
WRITES = "betabucket.writes"
BANDITS = "betabucket.bandits"
_INTERVAL = 0.1

Send = Callable[[HealthCheckResponse | None], None]  # None ends the stream.


@dataclass(slots=True)
class _Watcher:
    service: str
    last_sent: int


class Health:
    def __init__(
        self,
        services: Collection[str],
        store_is_up: Callable[[], bool],
        all_readable: Callable[[], bool],
    ) -> None:
        self.ready = False  # loaded, and not draining
        self._conditions: dict[str, Callable[[], bool]] = {
            **dict.fromkeys(["", *services], lambda: True),
            WRITES: lambda: self.writable,
            BANDITS: all_readable,
        }
        self._store_is_up = store_is_up
        self.writable = True
        self._watchers: dict[Send, _Watcher] = {}
        self._closing = threading.Event()

    def offer(self, server: grpc.Server) -> None:
        """Registered by name, its calls have their own queue in gRPC, and pass no gate."""
        watch = partial(self._watch)  # Unlike a method, it can be given an attribute.
        vars(watch)["experimental_non_blocking"] = True
        coding = HealthCheckRequest.FromString, HealthCheckResponse.SerializeToString
        handlers = {
            "Check": grpc.unary_unary_rpc_method_handler(self._check, *coding),
            "Watch": grpc.unary_stream_rpc_method_handler(watch, *coding),
        }
        server.add_registered_method_handlers(SERVICE, handlers)
        threading.Thread(target=self._announce, name="health", daemon=True).start()

    def close(self) -> None:
        """End the Watch streams, which a drain would otherwise wait for."""
        self.ready = False
        self._closing.set()

    def _status(self, service: str) -> int:
        if service not in self._conditions:
            return int(HealthCheckResponse.SERVICE_UNKNOWN)
        serving = self.ready and self._conditions[service]()
        return int(HealthCheckResponse.SERVING if serving else HealthCheckResponse.NOT_SERVING)

    def _check(
        self, request: HealthCheckRequest, call: grpc.ServicerContext
    ) -> HealthCheckResponse:
        if request.service not in self._conditions:
            call.abort(grpc.StatusCode.NOT_FOUND, f'ask after "", "{WRITES}" or "{BANDITS}"')
        return HealthCheckResponse(status=self._status(request.service))

    def _watch(self, request: HealthCheckRequest, call: grpc.ServicerContext, send: Send) -> None:
        status = self._status(request.service)
        send(HealthCheckResponse(status=status))
        self._watchers[send] = _Watcher(request.service, status)
        forget: Callable[[], Any] = partial(self._watchers.pop, send, None)
        if not call.add_callback(forget):
            forget()
        if self._closing.is_set():
            self._end(send)

    def _end(self, send: Send) -> None:
        if self._watchers.pop(send, None):
            send(None)

    def _announce(self) -> None:
        """Sending waits for the peer, so no thread that matters does it."""
        closing = False
        while not closing:
            closing = self._closing.wait(_INTERVAL)
            self._look_at_store()
            for send, watcher in self._watchers.copy().items():
                if (status := self._status(watcher.service)) != watcher.last_sent:
                    watcher.last_sent = status
                    send(HealthCheckResponse(status=status))
                if closing:
                    self._end(send)

    def _look_at_store(self) -> None:
        was_writable, self.writable = self.writable, self._store_is_up()
        if was_writable and not self.writable:
            log.error("the store is down: selects go on, and writes fail")
        elif self.writable and not was_writable:
            log.warning("the store is back")
