"""What every call goes through, whatever its protocol: roles, shedding, limits, errors, metrics.

A front asks `Gate.admit` as soon as it has a call's headers, so a refused request is never read.
On the route's lane it then makes a `Call`, reads the request through it, and runs the route's
`answer` or `stream`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from google.protobuf.message import Message

from betabucket_server.model.errors import Refusal
from betabucket_server.rpc.call_metrics import CallMetrics
from betabucket_server.rpc.calls import Call, overloaded
from betabucket_server.rpc.lanes import Lanes
from betabucket_server.rpc.messages.requests import binary_parser
from betabucket_server.rpc.methods.errors import Failure, failure_for
from betabucket_server.rpc.methods.table import Method
from betabucket_server.rpc.security import Tokens
from betabucket_server.service.registry import Registry


class Route:
    """A method, bound to one server's bandits, lanes and metrics. It raises only `Failure`."""

    def __init__(
        self, method: Method, registry: Registry, lanes: Lanes, metrics: CallMetrics
    ) -> None:
        self.rpc, self.role, self.lane = method.rpc, method.role, lanes[method.lane]
        self.merge_key = method.merge_key
        self._handler, self._sizes = method.handler, tuple(method.sizes.items())
        self._registry, self._count = registry, metrics.by_method[self.rpc.name].count
        self.parse = binary_parser(method.rpc.input_type)
        self.fallback: Route | None = None
        if method.fallback:
            role, handler = method.fallback
            lesser = replace(method, role=role, handler=handler, fallback=None)
            self.fallback = Route(lesser, registry, lanes, metrics)

    def answer(
        self, call: Call, payload: bytes, parse: Callable[[bytes], Message], arrived: float
    ) -> Any:
        """Give a unary call's reply. `arrived` is the `perf_counter` of its admission."""
        try:
            reply = call.work(len(payload), self._handle, payload, parse)
        except Exception as error:
            raise self.failed(error, 1, [arrived]) from None
        self._count("OK", 1, [arrived])
        return reply

    def answer_together(
        self, call: Call, size: int, requests: list[Any], arrivals: Sequence[float]
    ) -> list[Message]:
        """As `answer`, for requests that have been checked, and share a `merge_key`.

        The refusal of several is raised as it is, uncounted: it may be the fault of only some.
        """
        try:
            replies: list[Message] = call.work(size, self._handler, self._registry, requests)
        except Exception as error:
            if isinstance(error, Refusal) and len(requests) > 1:
                raise
            raise self.failed(error, len(requests), arrivals) from None
        self._count("OK", len(requests), arrivals)
        return replies

    def stream(self, call: Call, payloads: Iterable[bytes]) -> Iterator[Any]:
        """Give the replies of a streaming call to each of its requests."""
        for payload in payloads:
            try:
                yield from call.stream(len(payload), partial(self._handle, payload, self.parse))
            except Exception as error:
                raise self.failed(error) from None
        self._count("OK")

    def checked(self, request: Message) -> Message:
        for field, check in self._sizes:
            if size := len(getattr(request, field)):
                check(field, size)
        return request

    def _handle(self, payload: bytes, parse: Callable[[bytes], Message]) -> Any:
        request = self.checked(parse(payload))
        if self.merge_key:
            return self._handler(self._registry, [request])[0]
        return self._handler(self._registry, request)

    def failed(self, error: Exception, calls: int = 1, arrivals: Sequence[float] = ()) -> Failure:
        """Count calls that failed, and give what their callers are to be told."""
        failure = failure_for(error)
        self._count(failure.code, calls, arrivals)
        return failure


class Gate:
    def __init__(
        self, registry: Registry, tokens: Tokens | None, lanes: Lanes, metrics: CallMetrics
    ) -> None:
        self.open = False
        self._registry, self._tokens, self._lanes, self._metrics = registry, tokens, lanes, metrics

    def route(self, method: Method) -> Route:
        return Route(method, self._registry, self._lanes, self._metrics)

    def admit(self, route: Route, headers: Iterable[tuple[str, str]]) -> Route:
        """Give the route that is to answer, which may be the fallback, or raise `Failure`."""
        if self._tokens is not None:
            role = self._tokens.role_of(headers)
            if role is None:
                text = "send a token that the server knows, as `authorization: Bearer TOKEN`"
                raise route.failed(Failure("UNAUTHENTICATED", text))
            if role < route.role:
                if route.fallback is None or role < route.fallback.role:
                    needed, held = route.role.name.lower(), role.name.lower()
                    text = f"this call needs the {needed} role; the token has {held}"
                    raise route.failed(Failure("PERMISSION_DENIED", text))
                route = route.fallback
        if not self.open:
            raise route.failed(Failure("UNAVAILABLE", "the server is starting; retry"))
        if route.lane.is_full():
            raise route.failed(overloaded())
        return route
