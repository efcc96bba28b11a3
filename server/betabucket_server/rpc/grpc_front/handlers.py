"""Gives gRPC a handler for each call, which runs the call's route or refuses it."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from time import perf_counter
from typing import Any, NoReturn

import grpc

from betabucket_server.rpc.gate import Gate, Route
from betabucket_server.rpc.methods.errors import Failure
from betabucket_server.rpc.methods.table import Method

DETAIL_KEY = "betabucket-error-bin"
_LONGEST_TEXT = 1200  # bytes: the text travels percent-encoded, in a header of at most 8 KB

# When the gate let the call in. gRPC carries the variable from there to the worker.
_arrival: ContextVar[float] = ContextVar("arrival")


class Handlers(grpc.GenericRpcHandler):
    """Every call but a health check comes through here, on gRPC's one polling thread."""

    def __init__(self, gate: Gate, methods_by_path: Mapping[str, Method]) -> None:
        self._admit = gate.admit
        self._routes = {path: gate.route(method) for path, method in methods_by_path.items()}
        self._handler_of = cache(_handler)

    def service(self, details: Any) -> Any:
        if (route := self._routes.get(details.method)) is None:
            return None
        try:
            route = self._admit(route, details.invocation_metadata)
        except Failure as failure:
            return _refusal(failure)
        _arrival.set(perf_counter())
        return self._handler_of(route)


def _handler(route: Route) -> Any:
    """It takes bytes, for gRPC would parse them on the polling thread, which all calls wait for."""
    answer, parse = route.answer, route.parse

    def one_reply(payload: bytes, call: grpc.ServicerContext) -> Any:
        try:
            reply = answer(payload, parse, _arrival.get(), not call.time_remaining())
        except Failure as failure:
            _abort(call, failure)
        return reply.SerializeToString()

    def many_replies(sent: Any, call: grpc.ServicerContext) -> Iterator[bytes]:
        try:
            for reply in route.stream(sent if route.rpc.client_streaming else [sent]):
                yield reply.SerializeToString()
        except Failure as failure:
            _abort(call, failure)

    if route.rpc.client_streaming:
        return grpc.stream_stream_rpc_method_handler(_run_on(route.lane, many_replies))
    if route.rpc.server_streaming:
        return grpc.unary_stream_rpc_method_handler(_run_on(route.lane, many_replies))
    return grpc.unary_unary_rpc_method_handler(_run_on(route.lane, one_reply))


def _abort(call: grpc.ServicerContext, failure: Failure) -> NoReturn:
    if failure.detail is not None:
        call.set_trailing_metadata(((DETAIL_KEY, failure.detail.SerializeToString()),))
    text = failure.text.encode()[:_LONGEST_TEXT].decode(errors="ignore")
    call.abort(grpc.StatusCode[failure.code], text)


class _SameThread(ThreadPoolExecutor):
    """Runs work on the thread that brings it. gRPC accepts only this base class."""

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        done: Future[Any] = Future()
        done.set_result(work(*arguments))
        return done


_SAME_THREAD = _SameThread()


def _refusal(failure: Failure) -> Any:
    """It must not queue. It poses as a stream, for which gRPC does not wait for the request."""
    refuse = _run_on(_SAME_THREAD, lambda _, call: _abort(call, failure))
    return grpc.stream_unary_rpc_method_handler(refuse)


def _run_on(pool: ThreadPoolExecutor, behaviour: Callable[..., Any]) -> Callable[..., Any]:
    """Have gRPC run a method on this pool, by the means that its own health service uses."""
    vars(behaviour)["experimental_thread_pool"] = pool
    return behaviour
