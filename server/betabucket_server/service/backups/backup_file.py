"""The backup file. Bytes in, bytes out: it knows nothing of what a bandit's parts hold.

It is a signature, the format version, frames, and the SHA-256 of all that. A frame is a length and
that many bytes. Each bandit is a frame with its `Heading`, then a frame for each of its parts.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

import msgspec

from betabucket_server.journal.contract import Corrupt, Diverged
from betabucket_server.journal.integrity import check_format

SIGNATURE = b"betabucket backup\n"
CHUNK_BYTES = 2**20
_NUMBER_BYTES = 8
_DIGEST_BYTES = hashlib.sha256().digest_size
_FIRST_FRAME = len(SIGNATURE) + _NUMBER_BYTES


class Heading(msgspec.Struct, omit_defaults=True):
    name: str
    sequence: int
    parts: list[str]
    version: int = 1  # the format version that the parts need


class Copy(NamedTuple):
    """One bandit. Its parts are made only as they are asked for."""

    heading: Heading
    payloads: Iterable[bytes]


def chunks(copies: Iterable[Copy], version: int = 1) -> Iterator[bytes]:
    """Return a file of the copies, a bounded piece at a time.

    `version` is the highest that any of them needs. It is sent before they are made.
    """
    unsent = bytearray(SIGNATURE + version.to_bytes(_NUMBER_BYTES))
    digest = hashlib.sha256(unsent)
    for heading, payloads in copies:
        if heading.version > version:
            raise Diverged(f"{heading.name!r} changed its format version during the backup; retry")
        for payload in chain([msgspec.msgpack.encode(heading)], payloads):
            frame = len(payload).to_bytes(_NUMBER_BYTES) + payload
            digest.update(frame)
            unsent += frame
            while len(unsent) >= CHUNK_BYTES:
                yield bytes(unsent[:CHUNK_BYTES])
                del unsent[:CHUNK_BYTES]
    if unsent:
        yield bytes(unsent)
    yield digest.digest()


class BackupFile:
    """A file whose checksum has been found right, and the names of the bandits in it."""

    def __init__(self, file: BinaryIO, label: str) -> None:
        self._file, self.label = file, label
        self._end = file.seek(0, os.SEEK_END) - _DIGEST_BYTES
        self._verify()
        self._contents = {heading.name: (heading, spans) for heading, spans in self._scan()}
        self.names = list(self._contents)

    def read(self, name: str) -> tuple[int, dict[str, bytes]]:
        """Return a bandit's sequence and parts."""
        heading, spans = self._contents[name]
        payloads = (self._read(*span) for span in spans)
        return heading.sequence, dict(zip(heading.parts, payloads, strict=True))

    def version_of(self, name: str) -> int:
        """Return the format version that a bandit's parts need, which may be below the file's."""
        return self._contents[name][0].version

    def damaged(self) -> Corrupt:
        return Corrupt(f"{self.label} is damaged or cut short; use another backup")

    def _verify(self) -> None:
        if self._read(0, len(SIGNATURE)) != SIGNATURE:
            raise Corrupt(f"{self.label} is not a betabucket backup")
        digest = hashlib.sha256()
        for start in range(0, self._end, CHUNK_BYTES):
            digest.update(self._read(start, min(CHUNK_BYTES, self._end - start)))
        if self._end < _FIRST_FRAME or self._read(self._end, _DIGEST_BYTES) != digest.digest():
            raise self.damaged()
        check_format(self.label, int.from_bytes(self._read(len(SIGNATURE), _NUMBER_BYTES)))

    def _scan(self) -> Iterator[tuple[Heading, list[tuple[int, int]]]]:
        frames = self._frames()
        for frame in frames:
            try:
                heading = msgspec.msgpack.decode(self._read(*frame), type=Heading)
                yield heading, [next(frames) for _ in heading.parts]
            except (msgspec.DecodeError, UnicodeDecodeError, StopIteration):
                raise self.damaged() from None

    def _frames(self) -> Iterator[tuple[int, int]]:
        """Yield the start and the length of each frame's bytes."""
        place = _FIRST_FRAME
        while place < self._end:
            start, length = place + _NUMBER_BYTES, int.from_bytes(self._read(place, _NUMBER_BYTES))
            if (place := start + length) > self._end:
                raise self.damaged()
            yield start, length

    def _read(self, start: int, length: int) -> bytes:
        self._file.seek(start)
        return self._file.read(length)
