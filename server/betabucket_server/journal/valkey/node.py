"""Connections to one Valkey server: short timeouts, no retries, and only our own errors."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from valkey import Connection, ConnectionPool, SSLConnection
from valkey.exceptions import (
    NoPermissionError,
    NoScriptError,
    ReadOnlyError,
    ResponseError,
    ValkeyError,
)
from valkey.exceptions import TimeoutError as ValkeyTimeout

from betabucket_server.journal.contract import StoreUnavailable
from betabucket_server.journal.valkey.url import Address, ValkeyUrl

TIMEOUT_SECONDS = 1.0
CONNECTION_SETTINGS: dict[str, Any] = {
    "socket_timeout": TIMEOUT_SECONDS,
    "socket_connect_timeout": TIMEOUT_SECONDS,
    "lib_name": None,
    "lib_version": None,
}
FAILURES = ValkeyError, OSError, UnicodeError

Argument = str | bytes | memoryview | int
Command = Sequence[Argument]
# Sends commands in one round trip, and returns their replies.
Send = Callable[[Sequence[Command]], list[Any]]


class Refused(StoreUnavailable):
    """Valkey answered with an error."""

    def __init__(self, address: Address, reply: str) -> None:
        super().__init__(f"Valkey at {address} refused: {reply}")
        self.reply = reply


class UnknownScript(Refused):
    """Valkey has not seen the script since it started, and ran nothing."""


class Forbidden(Refused):
    """The ACL does not allow the command."""


class ReadOnly(Refused):
    """The server has become a replica."""


_REFUSALS = {NoScriptError: UnknownScript, NoPermissionError: Forbidden, ReadOnlyError: ReadOnly}


class Node:
    """After one timeout, calls fail at once until the server answers a probe.

    So a server that hangs makes its callers wait once, not on every call.
    """

    def __init__(self, url: ValkeyUrl, address: Address) -> None:
        self.address = address
        self.reconnections = 0
        self._url = url
        tls = {"connection_class": SSLConnection, "ssl_check_hostname": True, **url.tls_files}
        settings: dict[str, Any] = {
            **address._asdict(),
            "db": url.database,
            "username": url.user,
            "password": url.password,
            **CONNECTION_SETTINGS,
            **(tls if url.tls else {}),
        }
        self._pool = ConnectionPool(**settings)
        self._timed_out = False
        self._probing = threading.Lock()

    def call(self, *command: Argument) -> Any:
        return self.call_many([command])[0]

    def call_many(self, commands: Sequence[Command]) -> list[Any]:
        with self.connected() as send:
            return send(commands)

    @contextmanager
    def connected(self) -> Iterator[Send]:
        """Lend a connection, for round trips that must share one."""

        def send(commands: Sequence[Command]) -> list[Any]:
            connection.send_packed_command(connection.pack_commands(commands))
            try:
                return [connection.read_response() for _ in commands]
            except ResponseError:
                if len(commands) > 1:  # Replies may be left unread.
                    connection.disconnect()
                raise

        with self.explaining_errors():
            reconnections, connection = self.reconnections, self._pool.get_connection("")
            try:
                yield send
            finally:
                if reconnections != self.reconnections:
                    connection.disconnect()
                self._pool.release(connection)

    def require_primary(self, role: bytes) -> None:
        if role != b"master":
            self.reconnect()
            raise StoreUnavailable(
                f"Valkey at {self.address} is a read-only replica, where the primary is needed"
            )

    def reconnect(self) -> None:
        """Give up every connection, since the host's name may by now lead to another server."""
        self.reconnections += 1
        self._pool.disconnect(inuse_connections=False)

    def own_connection(self) -> Connection:
        """Return a connection that is not shared. It connects on first use."""
        connection: Connection = self._pool.connection_class(**self._pool.connection_kwargs)
        return connection

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        if self._timed_out:
            self._start_probe()
            raise StoreUnavailable(f"Valkey at {self.address} has stopped answering")
        # `from None`, since a server's reply can quote what it was sent, the password too.
        try:
            yield
        except ResponseError as error:
            if isinstance(error, ReadOnlyError):
                self.reconnect()
            kind = _REFUSALS.get(type(error), Refused)
            raise kind(self.address, self._url.redact(str(error))) from None
        except FAILURES as error:
            if isinstance(error, ValkeyTimeout):
                self._timed_out = True
                self._start_probe()
            reason = self._url.redact(str(error))
            raise StoreUnavailable(f"cannot use Valkey at {self.address}: {reason}") from None

    def _start_probe(self) -> None:
        if self._probing.acquire(blocking=False):
            threading.Thread(target=self._probe, name="probe", daemon=True).start()

    def _probe(self) -> None:
        connection = self.own_connection()
        try:
            # The idle connections may be as dead as the one that timed out.
            self.reconnect()
            connection.send_command("PING")
            connection.read_response()
            self._timed_out = False
        except FAILURES as error:
            self._timed_out = isinstance(error, ValkeyTimeout)
        finally:
            connection.disconnect()
            self._probing.release()

    def close(self) -> None:
        self._pool.disconnect()
