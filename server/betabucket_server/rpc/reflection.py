"""Server reflection, as a servicer like ours, so that it passes the same gate."""

from collections.abc import Iterable, Iterator
from typing import Any

from grpc_reflection.v1alpha import reflection, reflection_pb2

# The library has only v1alpha, whose messages are the same on the wire.
NAMES = (reflection.SERVICE_NAME, "grpc.reflection.v1.ServerReflection")


class ReflectionServicer:
    descriptor = reflection_pb2.DESCRIPTOR.services_by_name["ServerReflection"]

    def __init__(self, services: Iterable[str]) -> None:
        self._library = reflection.ReflectionServicer([*services, reflection.SERVICE_NAME])

    def ServerReflectionInfo(self, requests: Iterator[Any]) -> Any:
        return self._library.ServerReflectionInfo(requests, None)
