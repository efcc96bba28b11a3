"""How every store tells its own bytes from damaged ones, and from a later release's."""

import secrets
import struct
import zlib

from betabucket_server.journal.contract import (
    FORMAT_VERSION,
    Corrupt,
    Deleted,
    Diverged,
    Position,
    TooNew,
)

_SEAL_BYTES = 4


def random_id() -> int:
    """Return a number that no other writer will pick, with room to count up from it in 63 bits."""
    return secrets.randbits(62)


def checksum(data: bytes | memoryview, *place: int) -> int:
    """Return a CRC-32 that covers `place` too, so that sound bytes in the wrong place fail it."""
    return zlib.crc32(data, zlib.crc32(struct.pack(f"<{len(place)}q", *place)))


def verified(what: str, data: object, expected: object, *place: int) -> bytes:
    if not isinstance(data, bytes) or checksum(data, *place) != expected:
        raise damaged(what)
    return data


def seal(data: bytes) -> bytes:
    """Return the data with its checksum in front."""
    return checksum(data).to_bytes(_SEAL_BYTES) + data


def unseal(what: str, sealed: object) -> bytes:
    if not isinstance(sealed, bytes) or len(sealed) <= _SEAL_BYTES:
        raise damaged(what)
    return verified(what, sealed[_SEAL_BYTES:], int.from_bytes(sealed[:_SEAL_BYTES]))


def damaged(what: str) -> Corrupt:
    return Corrupt(f"{what} is damaged or missing; restore the store from a backup")


def check_format(what: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise TooNew(
            f"{what} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade betabucket"
        )


def diverged(journal: str, position: Position) -> Diverged:
    return Diverged(f"entry {position.sequence} of {journal!r} was trimmed away or rolled back")


def deleted(journal: str) -> Deleted:
    return Deleted(f"the journal {journal!r} was deleted")
