"""Where a server listens."""

import os
import re
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple, Self

_HOST_AND_PORT = re.compile(r"(?:(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]+)):)?([0-9]{1,5})")


class CannotStart(OSError):
    """The server's options cannot work, or are unsafe. The message says why, and what to do."""


class Address(NamedTuple):
    """One IP address: given a name with several, gRPC is content to bind whichever is free."""

    host: IPv4Address | IPv6Address
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read HOST:PORT, or a port alone, which is on loopback."""
        found = _HOST_AND_PORT.fullmatch(text)
        if not found or int(found[3]) > 65535:
            raise CannotStart(f"cannot listen on {text!r}: give HOST:PORT, as in 127.0.0.1:50051")
        try:
            host = ip_address(found["ipv6"] or socket.gethostbyname(found["host"] or "127.0.0.1"))
        except (OSError, ValueError) as error:
            raise CannotStart(f"cannot listen on {text}: {error}") from None
        return cls(host, int(found[3]))

    def bind(self) -> socket.socket:
        try:
            family = socket.AF_INET if self.host.version == 4 else socket.AF_INET6
            both = family == socket.AF_INET6 and socket.has_dualstack_ipv6()  # as gRPC takes [::]
            place = str(self.host), self.port
            return socket.create_server(place, family=family, dualstack_ipv6=both)
        except OSError as error:
            raise self.unusable(os.strerror(error.errno or 0)) from None

    def require_free(self) -> None:
        """Find out why binding would fail, which gRPC does not tell."""
        self.bind().close()

    def unusable(self, reason: object) -> CannotStart:
        return CannotStart(f"cannot listen on {self}: {reason}; choose another address")

    def __str__(self) -> str:
        host = self.host if self.host.version == 4 else f"[{self.host}]"
        return f"{host}:{self.port}"
