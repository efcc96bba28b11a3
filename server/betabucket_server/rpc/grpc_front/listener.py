"""The gRPC server: its port, its options, and how it stops."""

from collections.abc import Iterable

import grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from betabucket_server.model import limits
from betabucket_server.rpc.addresses import Address
from betabucket_server.rpc.gate import Gate
from betabucket_server.rpc.grpc_front import health_service
from betabucket_server.rpc.grpc_front.handlers import Handlers
from betabucket_server.rpc.health import Health
from betabucket_server.rpc.lanes import Lanes
from betabucket_server.rpc.methods.table import SERVICES, Method, Role, all_methods
from betabucket_server.rpc.security import Security

_OPTIONS = (
    ("grpc.so_reuseport", 0),  # Or a second server would quietly take half the traffic.
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    # Find the clients that vanished, and let clients ping as often as gRPC's libraries will.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
)
# grpc_reflection has only v1alpha, whose messages are the same on the wire.
REFLECTION_NAMES = (reflection.SERVICE_NAME, "grpc.reflection.v1.ServerReflection")


class Listener:
    def __init__(self, gate: Gate, lanes: Lanes, health: Health, connection_age: float) -> None:
        methods = {method.path: method for method in all_methods()}
        methods |= reflection_methods([*SERVICES, health_service.SERVICE])
        self.health_service = health_service.HealthService(health, lanes["health"])
        self._grpc = grpc.server(
            lanes["other"],  # gRPC wants a pool, though every handler names its own.
            handlers=[Handlers(gate, methods)],
            # A client looks its name up again, and finds new replicas, only when it reconnects.
            options=[*_OPTIONS, ("grpc.max_connection_age_ms", round(connection_age * 1000))],
            maximum_concurrent_rpcs=sum(lane.capacity for lane in lanes.values()),
        )

    def start(self, address: Address, security: Security) -> Address:
        """Give the address that was bound."""
        security.check_exposure(address)
        credentials = security.credentials()
        try:
            if credentials is None:
                port = self._grpc.add_insecure_port(str(address))
            else:
                port = self._grpc.add_secure_port(str(address), credentials)
        except RuntimeError:
            address.require_free()
            raise address.unusable("gRPC could not use the port or the certificate") from None
        self.health_service.offer(self._grpc)
        self._grpc.start()
        return address._replace(port=port)

    def stop(self, grace: float) -> None:
        drained = self._grpc.stop(grace)
        self.health_service.close()
        drained.wait()


def reflection_methods(services: Iterable[str]) -> dict[str, Method]:
    """Server reflection, as a method like ours, so that it passes the same gate."""
    describe = reflection.ReflectionServicer([*services, REFLECTION_NAMES[0]]).ServerReflectionInfo
    (rpc,) = reflection_pb2.DESCRIPTOR.services_by_name["ServerReflection"].methods
    method = Method(rpc, lambda _, request: describe([request], None), Role.READ, "reflection")
    return {f"/{name}/{rpc.name}": method for name in REFLECTION_NAMES}
