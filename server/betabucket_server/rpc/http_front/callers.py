"""The other end of an HTTP call, or of several that are answered together."""

from asyncio import Future
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

from google.protobuf.message import Message

from betabucket_server.rpc.http_front.connect import Codec
from betabucket_server.rpc.http_front.connection import Connection
from betabucket_server.rpc.methods.errors import Failure


@dataclass(slots=True)
class Caller:
    """A request that has arrived whole. Its times are those of `perf_counter`."""

    connection: Connection
    codec: Codec
    payload: bytes
    arrived: float
    deadline: float
    outcome: Future[bytes | Failure]
    request: Message | None = None  # Only one that may be merged is parsed before its turn.
    when_read: Callable[[], None] | None = None

    def is_waiting(self) -> bool:
        return not (self.connection.gone or self.outcome.done())

    def tell(self, outcome: bytes | Failure) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


class Callers(list[Caller]):
    """The `Peer` of a call. It lasts for as long as any of them waits."""

    def peer(self) -> str:
        return str(self[0].connection.client)

    def is_active(self) -> bool:
        return any(caller.is_waiting() for caller in self)

    def time_remaining(self) -> float:
        return max(0, max([caller.deadline for caller in self]) - perf_counter())

    def cancel(self) -> None:
        for caller in self:
            caller.connection.loop.call_soon_threadsafe(caller.connection.abort)

    def add_callback(self, callback: Callable[[], None]) -> bool:
        """For the event loop to call, before a reply is handed over."""
        self[0].when_read = callback
        return True
