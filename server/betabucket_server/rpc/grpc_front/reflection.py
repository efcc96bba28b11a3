"""Server reflection, as a method like ours, so that it passes the same gate."""

from collections.abc import Iterable

from grpc_reflection.v1alpha import reflection, reflection_pb2

from betabucket_server.rpc.methods.table import Method, Role

# The library has only v1alpha, whose messages are the same on the wire.
NAMES = (reflection.SERVICE_NAME, "grpc.reflection.v1.ServerReflection")


def methods_by_path(services: Iterable[str]) -> dict[str, Method]:
    describe = reflection.ReflectionServicer([*services, NAMES[0]]).ServerReflectionInfo
    (rpc,) = reflection_pb2.DESCRIPTOR.services_by_name["ServerReflection"].methods
    method = Method(rpc, lambda _, request: describe([request], None), Role.READ)
    return {f"/{name}/{rpc.name}": method for name in NAMES}
