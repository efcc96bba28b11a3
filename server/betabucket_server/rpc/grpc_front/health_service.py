"""gRPC's standard health service, whose Watch streams hold no thread and end at a drain."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from betabucket_server.rpc.calls import Call
from betabucket_server.rpc.grpc_front.handlers import only_request, run_on
from betabucket_server.rpc.health import BANDITS, WRITES, Health
from betabucket_server.rpc.lanes import Lane

SERVICE = "grpc.health.v1.Health"
WATCHES_PER_CONNECTION = 1000  # A client needs one, but a proxy may carry those of many.
_INTERVAL = 0.1

Requests = Iterator[HealthCheckRequest]
Send = Callable[[HealthCheckResponse | None], None]  # None ends the stream.


@dataclass(slots=True)
class _Watcher:
    service: str
    last_sent: int
    connection: str


class HealthService:
    def __init__(self, health: Health, lane: Lane) -> None:
        self._health, self._lane = health, lane
        self.watchers: dict[Send, _Watcher] = {}
        self._watch_counts: Counter[str] = Counter()  # by connection
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def offer(self, server: grpc.Server) -> None:
        """Registered by name, its calls have their own queue in gRPC, and pass no gate."""
        # Unlike a method, a partial can be given attributes.
        check, watch = (run_on(self._lane, partial(each)) for each in (self._check, self._watch))
        vars(watch)["experimental_non_blocking"] = True
        coding = HealthCheckRequest.FromString, HealthCheckResponse.SerializeToString
        handlers = {
            "Check": grpc.stream_unary_rpc_method_handler(check, *coding),
            "Watch": grpc.stream_stream_rpc_method_handler(watch, *coding),
        }
        server.add_registered_method_handlers(SERVICE, handlers)
        threading.Thread(target=self._announce, name="health", daemon=True).start()

    def close(self) -> None:
        """End the Watch streams, which a drain would otherwise wait for."""
        self._closing.set()

    def _status(self, service: str) -> int:
        if service not in self._health.services:
            return int(HealthCheckResponse.SERVICE_UNKNOWN)
        serving = self._health.is_serving(service)
        return int(HealthCheckResponse.SERVING if serving else HealthCheckResponse.NOT_SERVING)

    def _check(self, requests: Requests, peer: grpc.ServicerContext) -> HealthCheckResponse:
        service = only_request(Call(self._lane, peer), requests, peer).service
        if service not in self._health.services:
            peer.abort(grpc.StatusCode.NOT_FOUND, f'ask after "", "{WRITES}" or "{BANDITS}"')
        return HealthCheckResponse(status=self._status(service))

    def _watch(self, requests: Requests, peer: grpc.ServicerContext, send: Send) -> None:
        call, connection = Call(self._lane, peer), peer.peer()
        service = only_request(call, requests, peer).service
        if self._watch_counts[connection] >= WATCHES_PER_CONNECTION:
            peer.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "this connection has too many watches")
        status = self._status(service)
        with call:
            send(HealthCheckResponse(status=status))
        with self._lock:
            self.watchers[send] = _Watcher(service, status, connection)
            self._watch_counts[connection] += 1

        def forget() -> None:
            self._forget(send)

        if not peer.add_callback(forget):
            forget()
        if self._closing.is_set():
            self._end(send)

    def _forget(self, send: Send) -> bool:
        with self._lock:
            if watcher := self.watchers.pop(send, None):
                self._watch_counts[watcher.connection] -= 1
                if not self._watch_counts[watcher.connection]:
                    del self._watch_counts[watcher.connection]
        return watcher is not None

    def _end(self, send: Send) -> None:
        if self._forget(send):
            send(None)

    def _announce(self) -> None:
        """Sending waits for the peer, so no thread that matters does it."""
        closing = False
        while not closing:
            closing = self._closing.wait(_INTERVAL)
            self._health.look_at_store()
            statuses: dict[str, int] = {}
            for send, watcher in self.watchers.copy().items():
                if watcher.service not in statuses:
                    statuses[watcher.service] = self._status(watcher.service)
                if (status := statuses[watcher.service]) != watcher.last_sent:
                    watcher.last_sent = status
                    send(HealthCheckResponse(status=status))
                if closing:
                    self._end(send)
