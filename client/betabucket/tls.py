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
    return grpc.ssl_channel_credentials(*(_read(tls, part) for part in ("ca", "key", "cert")))


def _read(tls: TLS, part: str) -> bytes | None:
    if (path := getattr(tls, part)) is None:
        return None
    try:
        pem = Path(path).read_bytes()
    except (OSError, TypeError) as error:  # Not quoted: the "path" may be the key itself.
        reason = error.strerror if isinstance(error, OSError) else "it is not a path"
        raise refusal("tls", f"cannot read {part}: {reason}; give a PEM file's path") from None
    if b"-----BEGIN" not in pem:
        raise refusal("tls", f"{path} is not a PEM file")
    return pem
