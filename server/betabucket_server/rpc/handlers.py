"""Turns a servicer's methods into gRPC handlers, with what every call has in common."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from time import perf_counter
from typing import Any, NoReturn, Protocol

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from betabucket_server.model.errors import Invalid
from betabucket_server.rpc.admission import Lane, run_on
from betabucket_server.rpc.metrics import MethodMetrics
from betabucket_server.rpc.statuses import Abandoned, code_of, refuse

# When the gate let the call in. gRPC carries the context from there to the worker.
arrival: ContextVar[float] = ContextVar("arrival")


class Servicer(Protocol):
    """Has a method, from request to reply, for each RPC of its service. A stream is an iterator."""

    descriptor: ServiceDescriptor


def handler_for(
    method: MethodDescriptor, answer: Callable[[Any], Any], lane: Lane, metrics: MethodMetrics
) -> Any:
    from_bytes = GetMessageClass(method.input_type).FromString

    # The bytes are parsed here, not by gRPC, whose one polling thread all calls wait for.
    def parse(payload: bytes) -> Message:
        try:
            return from_bytes(payload)
        except DecodeError:
            raise Invalid("request", f"it is not a {method.input_type.name}") from None

    def fail(call: grpc.ServicerContext, error: Exception) -> NoReturn:
        metrics.count(code_of(error))
        refuse(call, error)

    def one_reply(payload: bytes, call: grpc.ServicerContext) -> bytes:
        try:
            if not call.time_remaining():
                raise Abandoned("the deadline passed before the call's turn came")
            reply: bytes = answer(parse(payload)).SerializeToString()
        except Exception as error:
            fail(call, error)
        finally:
            metrics.observe_seconds(perf_counter() - arrival.get())
        metrics.count_success()
        return reply

    def many_replies(sent: Any, call: grpc.ServicerContext) -> Iterator[bytes]:
        try:
            for reply in answer(map(parse, sent) if method.client_streaming else parse(sent)):
                yield reply.SerializeToString()
        except grpc.RpcError:  # The caller went away in the middle of its stream.
            raise
        except Exception as error:
            fail(call, error)
        metrics.count_success()

    if method.client_streaming:
        return grpc.stream_stream_rpc_method_handler(run_on(lane, many_replies))
    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(run_on(lane, many_replies))
    return grpc.unary_unary_rpc_method_handler(run_on(lane, one_reply))
