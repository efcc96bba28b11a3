"""The table of methods: for each RPC of the proto, who may call it, its limits and its handler."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeVar

from google.protobuf.descriptor import MethodDescriptor

from betabucket.v1 import analysis_service_pb2, backup_service_pb2, bandit_service_pb2
from betabucket_server.rpc.lanes import LaneName
from betabucket_server.service.registry import Registry

SERVICES = {
    service.full_name: service
    for proto in (bandit_service_pb2, analysis_service_pb2, backup_service_pb2)
    for service in proto.DESCRIPTOR.services_by_name.values()
}

# From a request to its reply, or to an iterator of replies if they stream. It raises to refuse.
Handler = Callable[[Registry, Any], Any]
# Given a repeated field's name and length, raises if that is too long.
SizeCheck = Callable[[str, int], None]
# Requests with equal keys may be answered together. One whose key is None is answered alone.
MergeKey = Callable[[Any], Hashable | None]
H = TypeVar("H", bound=Handler)


class Role(IntEnum):
    """Each may do all that those before it may."""

    READ = 1
    SERVE = 2
    ADMIN = 3


@dataclass(frozen=True, slots=True)
class Method:
    rpc: MethodDescriptor
    handler: Handler
    role: Role
    lane: LaneName = "other"
    sizes: Mapping[str, SizeCheck] = field(default_factory=dict)
    fallback: tuple[Role, Handler] | None = None
    merge_key: MergeKey | None = None

    @property
    def path(self) -> str:
        return f"/{self.rpc.containing_service.full_name}/{self.rpc.name}"


_RPCS = {rpc.name: rpc for service in SERVICES.values() for rpc in service.methods}
_METHODS: dict[str, Method] = {}


def method(
    name: str,
    role: Role,
    *,
    lane: LaneName = "other",
    sizes: Mapping[str, SizeCheck] | None = None,
    fallback: tuple[Role, Handler] | None = None,
    merge_key: MergeKey | None = None,
) -> Callable[[H], H]:
    """Declare the handler of the RPC `name`, which needs `role` or a higher one.

    `sizes` bounds each repeated field of the request, before any of it becomes Python objects.
    `fallback` is a lower role, and the handler that answers such a caller instead.
    With a `merge_key`, the handler takes a list of requests, and gives a reply for each.
    """

    def declare(handler: H) -> H:
        if name in _METHODS:
            raise TypeError(f"{name} is declared twice")
        _METHODS[name] = Method(_RPCS[name], handler, role, lane, sizes or {}, fallback, merge_key)
        return handler

    return declare


def all_methods() -> list[Method]:
    if missing := [name for name in _RPCS if name not in _METHODS]:
        raise TypeError(f"the proto has {', '.join(missing)}, but no handler has @method for it")
    return list(_METHODS.values())
