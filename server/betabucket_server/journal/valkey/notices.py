"""Hears of writes as they happen, over one subscription whatever the number of journals."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from betabucket_server.journal.contract import StoreUnavailable
from betabucket_server.journal.valkey.node import Node

# Bounds one call of `receive`, which a steady flow of writes would otherwise never let return.
_MAX_NOTICES = 1000


class Subscription:
    """Any node will do: a Cluster passes what is published to all. It ends at its first error."""

    def __init__(self, node: Node, channels: Sequence[str]) -> None:
        self._node = node
        self._connection = node.own_connection()
        self._answered = True
        with self._closing_on_error():
            self._connection.send_command("SUBSCRIBE", *channels)
            for _ in channels:
                self._connection.read_response()

    def receive(self, timeout: float) -> set[tuple[str, str]]:
        """Wait for notices, and return the writer and the journal of each."""
        notices = set()
        with self._closing_on_error():
            for _ in range(_MAX_NOTICES):
                if not self._connection.can_read(timeout):
                    break
                timeout, self._answered = 0, True
                match self._connection.read_response():
                    case [b"message", _, bytes(notice)]:
                        writer, _, name = notice.decode().partition(" ")
                        notices.add((writer, name))
        return notices

    def probe(self) -> None:
        """Fail if nothing has come since the last probe: a dead link looks like a quiet one."""
        with self._closing_on_error():
            if not self._answered:
                raise TimeoutError("the subscription went silent")
            self._answered = False
            self._connection.send_command("PING")

    def close(self) -> None:
        self._connection.disconnect()

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            with self._node.explaining_errors():
                yield
        except StoreUnavailable:
            self.close()
            raise
