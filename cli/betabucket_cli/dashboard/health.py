"""How each server says that it is, by gRPC's standard health service."""

import threading
from enum import StrEnum
from typing import Any

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from betabucket._transport.channels import Credentials, open_channel
from betabucket_cli.connection import Connection
from betabucket_server.rpc.health import BANDITS, WRITES

# By default gRPC waits up to two minutes before it tries a server again.
_OPTIONS = {"grpc.initial_reconnect_backoff_ms": 100, "grpc.max_reconnect_backoff_ms": 400}


class Health(StrEnum):
    SERVING = "serving"
    DOWN = "down"
    NOT_READY = "not_ready"
    NO_WRITES = "no_writes"
    UNREADABLE_BANDIT = "unreadable_bandit"


# What it means that a service is not serving, the gravest first.
_FAULTS = {"": Health.NOT_READY, WRITES: Health.NO_WRITES, BANDITS: Health.UNREADABLE_BANDIT}


class HealthChecks:
    def __init__(self, connection: Connection) -> None:
        credentials = Credentials(None, connection.security())  # Health needs no role.
        self._timeout = connection.timeout
        self._lock = threading.Lock()  # A call on a closed channel would raise.
        self._channels = {
            address: open_channel(grpc, address, credentials, _OPTIONS.items())
            for address in connection.addresses
        }

    def check(self) -> dict[str, Health]:
        """All are asked at once, so that servers that hang take one timeout between them."""
        with self._lock:
            asked = {
                address: {fault: self._ask(channel, service) for service, fault in _FAULTS.items()}
                for address, channel in self._channels.items()
            }
        return {address: _health(answers) for address, answers in asked.items()}

    def close(self) -> None:
        with self._lock:
            while self._channels:
                self._channels.popitem()[1].close()

    def _ask(self, channel: grpc.Channel, service: str) -> Any:
        return HealthStub(channel).Check.future(HealthCheckRequest(service=service), self._timeout)


def _health(answers: dict[Health, Any]) -> Health:
    for fault, answer in answers.items():
        if answer.code() is grpc.StatusCode.NOT_FOUND:  # An older server lacks this service.
            continue
        if answer.code() is not grpc.StatusCode.OK:
            return Health.DOWN
        if answer.result().status != HealthCheckResponse.SERVING:
            return fault
    return Health.SERVING
