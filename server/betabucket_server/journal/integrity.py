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

_CHECKSUM_BYTES = 4


def random_id() -> int:
    """Return 62 random bits: unique in practice, with room in an int64 to count up from."""
    return secrets.randbits(62)


def checksum(data: bytes | memoryview, *place: int) -> int:
    """Return a CRC-32 of the data and the numbers that locate it, so a misplaced copy fails it."""
    return zlib.crc32(data, zlib.crc32(struct.pack(f"<{len(place)}q", *place)))


def verified(what: str, data: object, expected: object, *place: int) -> bytes:
    if not isinstance(data, bytes) or checksum(data, *place) != expected:
        raise damaged(what)
    return data


def with_checksum(data: bytes) -> bytes:
    """Return the data with its checksum in front."""
    return checksum(data).to_bytes(_CHECKSUM_BYTES) + data


def without_checksum(what: str, stored: object) -> bytes:
    if not isinstance(stored, bytes) or len(stored) <= _CHECKSUM_BYTES:
        raise damaged(what)
    return verified(what, stored[_CHECKSUM_BYTES:], int.from_bytes(stored[:_CHECKSUM_BYTES]))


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
