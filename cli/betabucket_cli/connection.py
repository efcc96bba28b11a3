"""The options that every command which talks to a server has."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from betabucket import TLS, Client


def _option(name: str, text: str) -> Any:
    return typer.Option(help=text, envvar=f"BETABUCKET_{name}", rich_help_panel="Connection")


@dataclass(frozen=True, repr=False)
class Connection:
    """How to reach a server. It can be handed to another process."""

    address: Annotated[str, _option("ADDRESS", "HOST:PORT, or several with commas between.")] = (
        "127.0.0.1:50051"
    )
    timeout: Annotated[float, _option("TIMEOUT", "Seconds to wait for each call.")] = 10.0
    token: Annotated[str | None, _option("TOKEN", "A bearer token; best set as a variable.")] = None
    tls: Annotated[bool, _option("TLS", "Use TLS, trusting the usual authorities.")] = False
    tls_ca: Annotated[Path | None, _option("TLS_CA", "Use TLS, trusting this authority.")] = None
    tls_cert: Annotated[Path | None, _option("TLS_CERT", "A certificate, for mutual TLS.")] = None
    tls_key: Annotated[Path | None, _option("TLS_KEY", "That certificate's private key.")] = None

    @property
    def addresses(self) -> list[str]:
        return [each.strip() for each in self.address.split(",")]

    def security(self) -> TLS | None:
        secure = self.tls or self.tls_ca or self.tls_cert or self.tls_key
        return TLS(ca=self.tls_ca, cert=self.tls_cert, key=self.tls_key) if secure else None

    def client(self) -> Client:
        return Client(self.addresses, timeout=self.timeout, token=self.token, tls=self.security())
