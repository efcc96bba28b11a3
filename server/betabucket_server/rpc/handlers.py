"""Offers a servicer's methods to gRPC, with what every call has in common."""

from collections.abc import Callable
from typing import Any, Protocol

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from betabucket_server.model.errors import Invalid
from betabucket_server.rpc.statuses import refuse


class Servicer(Protocol):
    """Has a method, from request to reply, for each RPC of its service."""

    descriptor: ServiceDescriptor


def add_servicer(server: grpc.Server, servicer: Servicer) -> None:
    service = servicer.descriptor
    handlers = {each.name: _handler(each, getattr(servicer, each.name)) for each in service.methods}
    server.add_registered_method_handlers(service.full_name, handlers)  # type: ignore[attr-defined]


def _handler(method: MethodDescriptor, answer: Callable[[Any], Message]) -> Any:
    parse = GetMessageClass(method.input_type).FromString

    # The bytes are parsed here, not by gRPC, whose one polling thread all calls wait for.
    def handle(payload: bytes, call: grpc.ServicerContext) -> bytes:
        try:
            try:
                request = parse(payload)
            except DecodeError:
                raise Invalid("request", f"it is not a {method.input_type.name}") from None
            return answer(request).SerializeToString()
        except Exception as error:
            refuse(call, error)

    return grpc.unary_unary_rpc_method_handler(handle)
