"""Connections to one Valkey server: short timeouts, no retries, and only our own errors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from valkey import Connection, ConnectionPool, SSLConnection
from valkey.exceptions import NoScriptError, ReadOnlyError, ResponseError, ValkeyError

from betabucket_server.journal.contract import StoreUnavailable
from betabucket_server.journal.valkey_url import Address, ValkeyUrl

TIMEOUT_SECONDS = 1.0

Argument = str | bytes | memoryview | int
Command = Sequence[Argument]


class Refused(StoreUnavailable):
    """Valkey answered with an error."""

    def __init__(self, address: Address, reply: str) -> None:
        super().__init__(f"Valkey at {address} refused: {reply}")
        self.reply = reply


class UnknownScript(Refused):
    """Valkey has not seen the script since it started, and ran nothing."""


class Node:
    def __init__(self, url: ValkeyUrl, address: Address) -> None:
        self.address = address
        self._url = url
        tls = {"connection_class": SSLConnection, "ssl_check_hostname": True, **url.tls_files}
        settings: dict[str, Any] = {
            **address._asdict(),
            "db": url.database,
            "username": url.user,
            "password": url.password,
            "socket_timeout": TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "lib_name": None,
            "lib_version": None,
            **(tls if url.tls else {}),
        }
        self._pool = ConnectionPool(**settings)

    def call(self, *command: Argument) -> Any:
        return self.call_many([command])[0]

    def call_many(self, commands: Sequence[Command]) -> list[Any]:
        """Send the commands in one round trip, and return their replies."""
        with self.explaining_errors():
            connection = self._pool.get_connection("")
            try:
                connection.send_packed_command(connection.pack_commands(commands))
                return [connection.read_response() for _ in commands]
            except ResponseError as error:
                # Replies may be left unread; or the name may by now lead to a new primary.
                if len(commands) > 1 or isinstance(error, ReadOnlyError):
                    connection.disconnect()
                raise
            finally:
                self._pool.release(connection)

    def own_connection(self) -> Connection:
        """Return a connection that is not shared. It connects on first use."""
        connection: Connection = self._pool.connection_class(**self._pool.connection_kwargs)
        return connection

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        # The cause is left off: a server's reply can quote what it was sent, the password too.
        try:
            yield
        except ResponseError as error:
            kind = UnknownScript if isinstance(error, NoScriptError) else Refused
            raise kind(self.address, self._url.redact(str(error))) from None
        except (ValkeyError, OSError, UnicodeError) as error:
            reason = self._url.redact(str(error))
            raise StoreUnavailable(f"cannot use Valkey at {self.address}: {reason}") from None

    def close(self) -> None:
        self._pool.disconnect()
