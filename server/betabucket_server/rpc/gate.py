"""Decides from a call's headers alone whether it runs. A refused call's request is never read."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

import grpc
from grpc import StatusCode

from betabucket_server.rpc.admission import AtOnce, Lane, Lanes, run_on
from betabucket_server.rpc.handlers import Servicer, arrival, handler_for
from betabucket_server.rpc.metrics import CallMetrics, MethodMetrics
from betabucket_server.rpc.roles import STAND_INS, Role, role_for
from betabucket_server.rpc.tokens import Tokens

_AT_ONCE = AtOnce()


@dataclass(slots=True)
class _Route:
    role: Role | None
    lane: Lane
    metrics: MethodMetrics
    handler: Any
    stand_in: "_Route | None" = None


class Gate(grpc.GenericRpcHandler):
    """Every call but a health check comes through here, on gRPC's one polling thread."""

    def __init__(self, tokens: Tokens | None, lanes: Lanes, metrics: CallMetrics) -> None:
        self.open = False
        self._tokens, self._lanes, self._metrics = tokens, lanes, metrics
        self._routes: dict[str, _Route] = {}

    def add(self, servicer: Servicer, service: str | None = None) -> None:
        """Offer a servicer's methods, under its own service's name or another."""
        service = service or servicer.descriptor.full_name
        for method in servicer.descriptor.methods:
            name = method.name
            lane, metrics = self._lanes.for_method(name), self._metrics.of(name)
            handler = handler_for(method, getattr(servicer, name), lane, metrics)
            route = _Route(role_for(service, name), lane, metrics, handler)
            if name in STAND_INS:
                role, other = STAND_INS[name]
                handler = handler_for(method, getattr(servicer, other), lane, metrics)
                route.stand_in = _Route(role, lane, metrics, handler)
            self._routes[f"/{service}/{name}"] = route

    def service(self, details: Any) -> Any:
        if (route := self._routes.get(details.method)) is None:
            return None
        if self._tokens is not None:
            role = self._tokens.role_of(details.invocation_metadata)
            if role is None:
                text = "send a token that the server knows, as `authorization: Bearer TOKEN`"
                return _refusal(route, StatusCode.UNAUTHENTICATED, text)
            if route.role is None or role < route.role:
                text, route = _denial(role, route.role), route.stand_in or route
                if route.role is None or role < route.role:
                    return _refusal(route, StatusCode.PERMISSION_DENIED, text)
        if not self.open:
            return _refusal(route, StatusCode.UNAVAILABLE, "the server is starting; retry")
        if len(route.lane.calls) >= route.lane.capacity:
            text = "the server is overloaded; back off, send larger batches, or add a replica"
            return _refusal(route, StatusCode.RESOURCE_EXHAUSTED, text)
        arrival.set(perf_counter())
        return route.handler


def _denial(held: Role, needed: Role | None) -> str:
    if needed is None:
        return "no role allows this call"
    return f"this call needs the {needed.name.lower()} role; the token has {held.name.lower()}"


def _refusal(route: _Route, code: StatusCode, text: str) -> Any:
    def refuse(_: object, call: grpc.ServicerContext) -> None:
        call.abort(code, text)

    route.metrics.count(code)
    # Whatever the method's kind: only for a stream does gRPC not first wait for the request.
    return grpc.stream_unary_rpc_method_handler(run_on(_AT_ONCE, refuse))
