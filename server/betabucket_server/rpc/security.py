"""Who may connect, over what, and the refusal to listen where that would be unsafe."""

import re
import ssl
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hmac import compare_digest
from pathlib import Path

import grpc

from betabucket_server.rpc.addresses import Address, CannotStart
from betabucket_server.rpc.methods.table import Role

SHORTEST = 16
_ENTRY = re.compile(rf"(read|serve|admin):([A-Za-z0-9._~+/=-]{{{SHORTEST},1024}})")
_FORM = (
    f"ROLE:TOKEN, with a role of read, serve or admin, and a token of {SHORTEST} to 1024 letters, "
    "digits and ._~+/=-, such as `openssl rand -hex 32` prints"
)


class Tokens:
    """Bearer tokens. No message quotes one, nor any text that was meant to be one."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        """Take texts by their sources. Commas or spaces separate entries; # starts a comment."""
        self._roles: dict[bytes, Role] = {}
        for source, text in sources.items():
            entries = re.sub(r"(?m)(^|\s)#.*", " ", text).replace(",", " ").split()
            if not entries:  # A secret that failed to arrive must not leave the server open.
                raise CannotStart(f"{source} has no tokens; give {_FORM}")
            for number, entry in enumerate(entries, 1):
                self._add(entry, f"entry {number} of {source}")

    def _add(self, entry: str, place: str) -> None:
        if not (found := _ENTRY.fullmatch(entry)):
            raise CannotStart(f"{place} is not {_FORM}")
        role = Role[found[1].upper()]
        if self._roles.setdefault(found[2].encode(), role) != role:
            raise CannotStart(f"{place} gives a token a second role; give each token one")

    def role_of(self, headers: Iterable[tuple[str, str]]) -> Role | None:
        """Compare the caller's token with every one of ours, each in constant time."""
        shown = b""
        for key, value in headers:
            if key == "authorization" and value[:7].lower() == "bearer ":
                shown = value[7:].encode()
        match = None
        for token, role in self._roles.items():
            if compare_digest(token, shown):
                match = role
        return match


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
        if not (self.ssl_context() and self.cert and self.key):  # gRPC would not name a bad file.
            return None
        pair = self.key.read_bytes(), self.cert.read_bytes()
        authority = self.client_ca.read_bytes() if self.client_ca else None
        return grpc.ssl_server_credentials([pair], authority, authority is not None)

    def ssl_context(self) -> ssl.SSLContext | None:
        cert, key, client_ca = self.cert, self.key, self.client_ca
        if not (cert or key or client_ca):
            return None
        if not (cert and key):
            raise CannotStart("TLS needs both --server-cert and --server-key")
        read_file("--server-key", key)
        read_file("--server-cert", cert)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(cert, key, password="")
        except ssl.SSLError:
            text = f"{cert} and {key} are not a PEM certificate and its own unencrypted key"
            raise CannotStart(text) from None
        if client_ca:
            read_file("--client-ca", client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
            try:
                context.load_verify_locations(client_ca)
            except ssl.SSLError:
                raise CannotStart(f"{client_ca} holds no PEM certificate") from None
        return context


def read_file(option: str, path: Path) -> bytes:
    """The error names the option and not the path, which may be the secret itself, by mistake."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise CannotStart(f"cannot read {option}: {error.strerror}; give a file's path") from None
