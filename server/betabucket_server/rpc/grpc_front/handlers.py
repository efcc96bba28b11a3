"""Gives gRPC a handler for each call, which runs the call's route or refuses it."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache, partial
from time import perf_counter
from typing import Any, NoReturn, TypeVar

import grpc

from betabucket_server.rpc.calls import LARGE_BYTES, Call
from betabucket_server.rpc.gate import Gate, Route
from betabucket_server.rpc.methods.errors import Failure
from betabucket_server.rpc.methods.table import Method

Request = TypeVar("Request")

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
    """It takes bytes, for gRPC would parse them on the polling thread, which all calls wait for.

    Every method poses as one whose requests stream, which is the same on the wire. Otherwise gRPC
    waits for the request before it hands over the call, and the wait could not be cut short.
    """
    answer, parse, lane = route.answer, route.parse, route.lane

    def one_reply(requests: Iterator[bytes], peer: grpc.ServicerContext) -> Any:
        call = Call(lane, peer)
        try:
            reply = answer(call, only_request(call, requests, peer), parse, _arrival.get())
        except Failure as failure:
            _abort(peer, failure)
        sent = reply.SerializeToString()
        if len(sent) > LARGE_BYTES:
            call.stay_until_read(len(sent))
        return sent

    def many_replies(requests: Iterator[bytes], peer: grpc.ServicerContext) -> Iterator[bytes]:
        call = Call(lane, peer)
        if route.rpc.client_streaming:
            payloads = iter(partial(_next_request, call, requests, peer), None)
        else:
            payloads = iter([only_request(call, requests, peer)])
        try:
            for reply in route.stream(call, payloads):
                yield reply.SerializeToString()
        except Failure as failure:
            _abort(peer, failure)

    if route.rpc.server_streaming:
        return grpc.stream_stream_rpc_method_handler(run_on(lane, many_replies))
    return grpc.stream_unary_rpc_method_handler(run_on(lane, one_reply))


def only_request(call: Call, requests: Iterator[Request], peer: grpc.ServicerContext) -> Request:
    if (request := _next_request(call, requests, peer)) is None:
        peer.abort(grpc.StatusCode.UNIMPLEMENTED, "this method takes exactly one request")
    return request


def _next_request(
    call: Call, requests: Iterator[Request], peer: grpc.ServicerContext
) -> Request | None:
    try:
        with call:
            return next(requests, None)
    except grpc.RpcError as error:
        # gRPC keeps the error in the call, which its traceback refers to. Thousands of such cycles
        # would stop every thread while the garbage collector went through them.
        error.__traceback__ = None
        _abort(peer, Failure("CANCELLED", "the call ended before its request came"))


def _abort(peer: grpc.ServicerContext, failure: Failure) -> NoReturn:
    if failure.detail is not None:
        peer.set_trailing_metadata(((DETAIL_KEY, failure.detail.SerializeToString()),))
    text = failure.text.encode()[:_LONGEST_TEXT].decode(errors="ignore")
    peer.abort(grpc.StatusCode[failure.code], text)


class _SameThread(ThreadPoolExecutor):
    """Runs work on the thread that brings it. gRPC accepts only this base class."""

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        done: Future[Any] = Future()
        done.set_result(work(*arguments))
        return done


_SAME_THREAD = _SameThread()


def _refusal(failure: Failure) -> Any:
    """It neither queues nor waits for the request."""
    refuse = run_on(_SAME_THREAD, lambda _, peer: _abort(peer, failure))
    return grpc.stream_unary_rpc_method_handler(refuse)


def run_on(pool: ThreadPoolExecutor, behaviour: Callable[..., Any]) -> Callable[..., Any]:
    """Have gRPC run a method on this pool, by the means that its own health service uses."""
    vars(behaviour)["experimental_thread_pool"] = pool
    return behaviour
