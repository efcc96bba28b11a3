"""gRPC channels, opened on first use, and renewed when a server behind a name may have hung.

gRPC goes on giving a hung server its share of calls for as long as their connection stands. A new
channel never gets as far as a connection with it, and so uses only the others.
"""

import importlib
import json
import math
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address
from types import ModuleType
from typing import Any

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from betabucket._transport import forks
from betabucket._transport.steps import Attempt, Route
from betabucket._wire.scalars import refusal
from betabucket.errors import UsageError
from betabucket.tls import TLS, channel_credentials

_GRPC_SCHEME = re.compile(r"^(dns|ipv4|ipv6):(.*/)?")  # as in dns:///localhost:50051
_OPTIONS = {
    "grpc.max_receive_message_length": 256 * 2**20,  # an analysis of a million segments
    # A restarted server is found within half a second, however long it was away.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 400,
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    "grpc.use_local_subchannel_pool": 1,
    # A replica that vanished leaves the rotation in seconds. The server allows pings this often.
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 5_000,
    "grpc.http2.ping_timeout_ms": 5_000,
    "grpc.http2.max_pings_without_data": 0,
    # Retries are ours, since each attempt at a select needs its own request id.
    "grpc.enable_retries": 0,
    "grpc.service_config_disable_resolution": 1,
}
_ROUND_ROBIN: dict[str, Any] = {"loadBalancingConfig": [{"round_robin": {}}]}
_HEALTH_CHECKS = {"healthCheckConfig": {"serviceName": ""}}
_RENEWAL_INTERVAL = 2.0  # seconds, at least, so that a server that is only busy is not made busier
_UNANSWERED = (
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.UNAVAILABLE,
)


def is_one_server(address: str) -> bool:
    """A name may stand for many."""
    return _ip(address) is not None


def is_loopback(address: str) -> bool:
    first = _GRPC_SCHEME.sub("", address).partition(",")[0]
    if ip := _ip(first):
        ip = getattr(ip, "ipv4_mapped", None) or ip
        return ip.is_loopback or ip.is_unspecified  # a call to 0.0.0.0 reaches this machine
    return first.partition(":")[0].lower().rstrip(".").rpartition(".")[2] == "localhost"


def _ip(address: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(re.sub(r":\d+$", "", address).strip("[]"))
    except ValueError:
        return None


class Credentials:
    """What a client shows the server. It is checked at once, and never printed."""

    def __init__(self, token: str | None, tls: bool | TLS | None) -> None:
        if token and not (isinstance(token, str) and token.isascii() and token.isprintable()):
            raise refusal("token", "give printable ASCII, with no line break")
        if not isinstance(tls, bool | TLS | None):
            raise refusal("tls", "give True, or TLS(ca=..., cert=..., key=...)")
        self.metadata = (("authorization", f"Bearer {token}"),) if token else None
        self.tls = channel_credentials(TLS() if tls is True else tls) if tls else None


def open_channel(
    library: ModuleType,
    address: str,
    credentials: Credentials,
    options: Iterable[tuple[str, Any]] = (),
) -> Any:
    # gRPC obeys http_proxy and the like even for loopback, where a proxy would reach itself.
    options = [*options, ("grpc.enable_http_proxy", int(not is_loopback(address)))]
    if credentials.tls is None:
        return library.insecure_channel(address, options)
    return library.secure_channel(address, credentials.tls, options)


def probe(channel: Any) -> Any:
    """A health check. Any answer at all shows that the channel has reached a server."""
    return channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=_RENEWAL_INTERVAL)


def _cooperate_with_gevent() -> None:
    """Or a call would wait in C, and stop every other greenlet."""
    monkey = sys.modules.get("gevent.monkey")
    if monkey and monkey.is_module_patched("socket"):
        importlib.import_module("grpc.experimental.gevent").init_gevent()


class Channels:
    """The channels of one driver. `library` is `grpc` or `grpc.aio`."""

    def __init__(self, library: ModuleType, credentials: Credentials) -> None:
        self._library = library
        self._credentials = credentials
        self._lock = threading.Lock()
        self._channels: dict[Route, Any] = {}
        self._methods: dict[tuple[Route, type[Message]], Callable[..., Any]] = {}
        self._busy_until: dict[Route, float] = {}  # the latest deadline of a call on its channel
        self._renewed_at: dict[Route, float] = {}
        self._off_route: set[Any] = set()  # spares on trial, and old channels that calls still use
        self._closed = False

    def send(self, attempt: Attempt) -> Any:
        route, request, timeout = attempt
        method = self._methods.get((route, type(request))) or self._method(route, type(request))
        if (deadline := time.monotonic() + timeout) > self._busy_until.get(route, 0):
            self._busy_until[route] = deadline
        return method(request, timeout=timeout, metadata=self._credentials.metadata)

    def spare_for(self, route: Route) -> Any:
        """For a route on which a call went unanswered: a new channel to `probe`, or None."""
        now = time.monotonic()
        with self._lock:
            too_soon = now < self._renewed_at.get(route, -math.inf) + _RENEWAL_INTERVAL
            if too_soon or route not in self._channels or is_one_server(route.address):
                return None
            self._renewed_at[route] = now
            self._off_route.add(spare := self._open(route))
        return spare

    def renew(self, route: Route, spare: Any, outcome: Any) -> tuple[Any, float]:
        """Move the route to the spare, if its probe was answered. No call under way is disturbed.

        Returns the channel that is left over, and the seconds after which to `discard` it.
        """
        failed = isinstance(outcome, grpc.RpcError) and outcome.code() in _UNANSWERED
        with self._lock:
            if failed or spare not in self._off_route:
                return spare, 0
            old, self._channels[route] = self._channels[route], spare
            self._off_route = self._off_route - {spare} | {old}
            self._methods = {}
            return old, max(0, self._busy_until.pop(route, 0) - time.monotonic()) + 1

    def discard(self, channel: Any) -> Any:
        """Close a channel that `renew` left over. In asyncio, await the result."""
        with self._lock:
            self._off_route.discard(channel)
        return channel.close()

    def refuse_if_closed(self) -> None:
        if self._closed:
            raise UsageError("the client is closed")

    def release(self, *, for_good: bool) -> list[Any]:
        """Give up the open channels, for the driver to close."""
        with self._lock:
            self._closed |= for_good
            channels = [*self._channels.values(), *self._off_route]
            self._channels, self._methods, self._off_route = {}, {}, set()
        return channels

    def _method(self, route: Route, request_type: type[Message]) -> Callable[..., Any]:
        """Each request type belongs to one method, of a service in the same proto file."""
        descriptor: Any = request_type.DESCRIPTOR
        (method,) = (
            method
            for service in descriptor.file.services_by_name.values()
            for method in service.methods
            if method.input_type is descriptor
        )
        with self._lock:
            self.refuse_if_closed()
            if route not in self._channels:
                self._channels[route] = self._open(route)
            stub: Callable[..., Any] = self._channels[route].unary_unary(
                f"/{method.containing_service.full_name}/{method.name}",
                request_serializer=request_type.SerializeToString,
                response_deserializer=GetMessageClass(method.output_type).FromString,
                _registered_method=True,
            )
            self._methods[route, request_type] = stub
        return stub

    def _open(self, route: Route) -> Any:
        forks.note_connection()
        _cooperate_with_gevent()
        config = {**_ROUND_ROBIN, **(_HEALTH_CHECKS if route.checks_health else {})}
        options = [*_OPTIONS.items(), ("grpc.service_config", json.dumps(config))]
        return open_channel(self._library, route.address, self._credentials, options)
