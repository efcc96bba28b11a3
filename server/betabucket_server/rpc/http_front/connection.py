"""Uvicorn's connection, with the bounds that it lacks: on a sender's time and memory.

A connection holds no thread and no place in a lane until its request is whole.
The class that it extends is not public, so pyproject.toml holds uvicorn to the tested release.
"""

import re
import resource
from asyncio import Transport
from collections.abc import Iterable
from operator import attrgetter
from time import monotonic
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from betabucket_server.model import limits
from betabucket_server.rpc.lanes import HELD_BYTES, READING_PATIENCE

IDLE_SECONDS = 75  # longer than the usual balancer's 60, so that it is the one to close
SENDING_SECONDS, SLOWEST_RATE = 10, 100_000  # A request has that long, and a second for such bytes.
MOST_CONNECTIONS = 4096
HEAD_BYTES, MOST_HEADERS, MOST_PIPELINED = 64 * 2**10, 200, 100


class _Corked:
    """A transport that can send a reply's head with its body, where uvicorn writes each alone.

    That halves the system calls and packets of a small call, which are its largest cost.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing
        self.hold_next_write = False

    def write(self, data: bytes) -> None:
        if self.hold_next_write:
            self._head, self.hold_next_write = data, False
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Connection(HttpToolsProtocol):
    """The application finds it in `scope["state"]`."""

    def __init__(self, **arguments: Any) -> None:
        arguments["app_state"] = {"connection": self}
        super().__init__(**arguments)
        self.gone = False
        self.answering = False  # It waits for us, and not we for it.
        self.received = 0  # bytes, of a request that is not yet whole
        self.since = monotonic()  # when that began to arrive, or the last reply was sent

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        self.corked = _Corked(transport)
        super().connection_made(cast(Transport, self.corked))
        # Half of the files that the process may open are kept for the store and for gRPC.
        most_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if len(self.connections) > min(MOST_CONNECTIONS, most_files // 2):
            min(_waited_for(self.connections), key=attrgetter("since")).abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self.gone = True
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if not self.received:
            self.since = monotonic()
            if data.find(b" h2c\r\n", 0, HEAD_BYTES) > 0:
                data = _without_offer_of_http2(data)
        self.received += len(data)
        super().data_received(data)
        if (self.received or self.pipeline) and self._holds_too_much():
            self.abort()

    def on_message_complete(self) -> None:
        self.received = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        """As uvicorn's, without the timer that it sets after every call: `sweep` does that job."""
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()

    def _holds_too_much(self) -> bool:
        # The body of a refused request is read and dropped, so that its sender hears why.
        in_body = self.cycle is not None and self.cycle.more_body
        return (
            self.received > (2 * limits.MESSAGE_BYTES if in_body else HEAD_BYTES)
            or len(self.headers or ()) > MOST_HEADERS
            or len(self.pipeline) > MOST_PIPELINED
        )

    def has_room(self) -> bool:
        """Whether the requests on their way fit in memory, once slow ones have been cut off."""
        return make_room(self.connections)

    def is_overdue(self, now: float) -> bool:
        sending = SENDING_SECONDS + self.received / SLOWEST_RATE
        return now - self.since > (sending if self.received else IDLE_SECONDS)

    def abort(self) -> None:
        self.gone = True
        self.transport.abort()


def _without_offer_of_http2(data: bytes) -> bytes:
    """Java's client makes one unasked, and httptools skips the body of a request to upgrade."""
    head, blank_line, body = data.partition(b"\r\n\r\n")
    return re.sub(rb"(?i)\r\nupgrade: h2c(?=\r|$)", b"", head) + blank_line + body


def _waited_for(connections: Iterable[Any]) -> list[Connection]:
    return [each for each in connections if not (each.answering or each.gone)]


def make_room(connections: Iterable[Any]) -> bool:
    senders = [each for each in _waited_for(connections) if each.received]
    held, slow_since = sum(each.received for each in senders), monotonic() - READING_PATIENCE
    for sender in sorted(senders, key=attrgetter("received"), reverse=True):
        if held > HELD_BYTES and sender.since < slow_since:
            held -= sender.received
            sender.abort()
    return held <= HELD_BYTES


def sweep(connections: Iterable[Any], everyone: bool) -> None:
    now = monotonic()
    for connection in list(connections):
        if everyone or (not connection.answering and connection.is_overdue(now)):
            connection.abort()
    make_room(connections)
