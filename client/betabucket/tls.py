"""How a client proves the server's identity, and its own."""

import os
from dataclasses import dataclass
from pathlib import Path

import grpc

from betabucket._wire.scalars import refusal


@dataclass(frozen=True, kw_only=True)
class TLS:
    """Paths of PEM files.

    `ca` is the authority to trust, in place of the usual ones. `cert` and `key` are the client's
    own, for mutual TLS.
    """

    ca: str | os.PathLike[str] | None = None
    cert: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None


def channel_credentials(tls: TLS) -> grpc.ChannelCredentials:
    if (tls.cert is None) != (tls.key is None):
        raise refusal("tls", "give both cert and key, or neither")
    return grpc.ssl_channel_credentials(_read(tls.ca), _read(tls.key), _read(tls.cert))


def _read(path: str | os.PathLike[str] | None) -> bytes | None:
    if path is None:
        return None
    try:
        pem = Path(path).read_bytes()
    except OSError as error:
        raise refusal("tls", f"cannot read {path}: {error.strerror}") from error
    if b"-----BEGIN" not in pem:
        raise refusal("tls", f"{path} is not a PEM file")
    return pem
