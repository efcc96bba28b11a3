"""Bare calls. The client merges and retries, which would hide what is being measured."""

import itertools
from typing import Any

import grpc
from google.protobuf.message import Message

from betabucket import ServerError, UnavailableError, UpdateStatus
from betabucket._transport.calls import read_failure
from betabucket._transport.channels import Channels, Credentials
from betabucket._transport.steps import Attempt, Route
from betabucket._wire.contexts import ContextColumns
from betabucket.updates import UpdateBatch
from betabucket.v1 import bandit_service_pb2 as api
from betabucket_cli.connection import Connection
from betabucket_cli.load.http_channels import HttpChannels


class CallFailed(Exception):
    def __init__(self, status: grpc.RpcError) -> None:
        failure = read_failure(status)
        super().__init__(str(failure.error))
        self.code: str = status.code().name
        self.timed_out = failure.timed_out
        # A refusal stores nothing. After any other failure, a write may or may not have counted.
        self.refused = not isinstance(failure.error, UnavailableError | ServerError)


class Wire:
    """Each call is one attempt at one RPC. Addresses take turns, and one row is a one-row RPC."""

    def __init__(self, connection: Connection, bandit: str, urls: str | None = None) -> None:
        self._bandit = bandit
        self._timeout = connection.timeout
        credentials = Credentials(connection.token, connection.security())
        self._channels = HttpChannels(connection) if urls else Channels(grpc, credentials)
        places = urls.split(",") if urls else connection.addresses
        self._routes = [Route(each.strip(), False) for each in places]
        # With one cycle and two addresses, one would get every select and the other every update.
        self._select_turns = itertools.cycle(self._routes)
        self._update_turns = itertools.cycle(self._routes)

    def connect(self, rows: int) -> None:
        """Reach each address, and have it check that it would take a batch of this size."""
        request = api.SelectBatchRequest(bandit=self._bandit, validate_only=True)
        request.contexts.rows = rows
        for route in self._routes:
            self._send(route, request)

    def select(self, contexts: ContextColumns) -> tuple[list[str], list[str]]:
        """Return the arms, and the ids."""
        route = next(self._select_turns)
        if contexts.rows == 1:
            single = api.SelectRequest(
                bandit=self._bandit,
                segment="".join(contexts.segments),
                features={name: value for name, (value,) in contexts.features.items()},
                numbers={name: value for name, (value,) in contexts.numbers.items()},
            )
            reply = self._send(route, single)
            return [reply.arm], [reply.id]
        request = api.SelectBatchRequest(bandit=self._bandit)
        contexts.write(request.contexts)
        decisions = self._send(route, request).decisions
        return decisions.arms[:], decisions.ids[:]

    def update(self, ids: list[str], rewards: list[float]) -> list[UpdateStatus]:
        route = next(self._update_turns)
        if len(ids) == 1:
            single = api.UpdateRequest(bandit=self._bandit, id=ids[0], reward=rewards[0])
            return UpdateBatch([self._send(route, single).status]).statuses
        request = api.UpdateBatchRequest(bandit=self._bandit, ids=ids, rewards=rewards)
        return UpdateBatch(self._send(route, request).statuses).statuses

    def close(self) -> None:
        for channel in self._channels.release(for_good=True):
            channel.close()

    def _send(self, route: Route, request: Message) -> Any:
        try:
            return self._channels.send(Attempt(route, request, self._timeout))
        except grpc.RpcError as status:
            raise CallFailed(status) from None
