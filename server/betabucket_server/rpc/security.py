"""Who may connect, over what, and the refusal to listen where that would be unsafe."""

import ssl
from dataclasses import dataclass
from pathlib import Path

import grpc

from betabucket_server.rpc.addresses import Address, CannotStart
from betabucket_server.rpc.tokens import Tokens


@dataclass(frozen=True, kw_only=True)
class Security:
    """Without tokens, whoever can connect may do anything. `client_ca` makes the TLS mutual."""

    tokens: Tokens | None = None
    cert: Path | None = None
    key: Path | None = None
    client_ca: Path | None = None
    allow_unauthenticated: bool = False
    allow_plaintext_tokens: bool = False

    def check_exposure(self, address: Address) -> None:
        if address.host.is_loopback:
            return
        if not (self.tokens or self.client_ca or self.allow_unauthenticated):
            raise CannotStart(
                f"anyone who reaches {address} could read and delete every bandit; give "
                "--tokens-file or --client-ca, or accept that with --allow-unauthenticated"
            )
        if self.tokens and not (self.cert or self.allow_plaintext_tokens):
            raise CannotStart(
                f"tokens would cross the network to {address} unencrypted; give --server-cert and "
                "--server-key, or accept that with --allow-plaintext-tokens"
            )

    def credentials(self) -> grpc.ServerCredentials | None:
        if not (self.cert or self.key or self.client_ca):
            return None
        if not (self.cert and self.key):
            raise CannotStart("TLS needs both --server-cert and --server-key")
        pair = read_file("--server-key", self.key), read_file("--server-cert", self.cert)
        authority = read_file("--client-ca", self.client_ca) if self.client_ca else None
        _check_files(self.cert, self.key, self.client_ca)
        return grpc.ssl_server_credentials([pair], authority, authority is not None)


def read_file(option: str, path: Path) -> bytes:
    """The error names the option and not the path, which may be the secret itself, by mistake."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise CannotStart(f"cannot read {option}: {error.strerror}; give a file's path") from None


def _check_files(cert: Path, key: Path, client_ca: Path | None) -> None:
    """Of a bad file, gRPC would say only that it could not bind."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(cert, key, password="")
    except ssl.SSLError:
        text = f"{cert} and {key} are not a PEM certificate and its own unencrypted key"
        raise CannotStart(text) from None
    try:
        if client_ca:
            context.load_verify_locations(client_ca)
    except ssl.SSLError:
        raise CannotStart(f"{client_ca} holds no PEM certificate") from None
