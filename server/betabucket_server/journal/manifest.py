"""A snapshot is stored as small pieces, written in steps, and a manifest that names them.

Replacing the manifest is the one atomic step, so a snapshot of any size holds up no append.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Self, TypeVar

import msgspec

from betabucket_server.journal.contract import Position, Snapshot
from betabucket_server.journal.integrity import (
    checksum,
    random_id,
    verified,
    with_checksum,
    without_checksum,
)

# A step is one transaction or one call on Valkey, during which other writers wait. This is the most
# that one reads, writes or erases.
STEP_BYTES = 1 << 20
STEP_ITEMS = 500

Item = TypeVar("Item")
NewPiece = tuple[int, memoryview]


class Piece(msgspec.Struct, array_like=True, frozen=True):
    id: int
    size: int
    checksum: int


class Manifest(msgspec.Struct, frozen=True):
    journal: str
    position: Position
    parts: dict[str, list[Piece]]

    @classmethod
    def decode(cls, journal: str, stored: object) -> Self:
        return msgspec.msgpack.decode(
            without_checksum(f"the snapshot of {journal!r}", stored), type=cls
        )

    def encode(self) -> bytes:
        return with_checksum(msgspec.msgpack.encode(self))

    def pieces(self) -> list[Piece]:
        return [piece for pieces in self.parts.values() for piece in pieces]

    def may_be_replaced_by(
        self, position: Position, parts: Mapping[str, bytes | None], since: int
    ) -> bool:
        """Say whether `Journal.save` may replace this snapshot."""
        return since <= self.position.sequence < position.sequence and all(
            name in self.parts for name, data in parts.items() if data is None
        )

    def assemble(self, fetched: Mapping[int, object]) -> Snapshot:
        """Check the pieces, given by id, and join them into parts."""
        parts = {}
        for name, pieces in self.parts.items():
            what = f"part {name!r} of the snapshot of {self.journal!r}"
            parts[name] = b"".join(
                verified(what, fetched.get(piece.id), piece.checksum) for piece in pieces
            )
        return Snapshot(self.position, parts)


def plan_snapshot(
    journal: str,
    position: Position,
    parts: Mapping[str, bytes | None],
    kept: Mapping[str, list[Piece]],
) -> tuple[Manifest, Iterator[list[NewPiece]]]:
    """Return a manifest, and its new pieces grouped into steps, which are to be written first.

    A part given as None keeps the pieces that it has in `kept`.
    """
    first_id = random_id()
    new: list[NewPiece] = []

    def split(data: bytes) -> Iterator[Piece]:
        for start in range(0, len(data), STEP_BYTES):
            piece_id, view = first_id + len(new), memoryview(data)[start : start + STEP_BYTES]
            new.append((piece_id, view))
            yield Piece(piece_id, len(view), checksum(view))

    listed = {
        name: kept[name] if data is None else list(split(data)) for name, data in parts.items()
    }
    return Manifest(journal, position, listed), in_steps(new, lambda piece: len(piece[1]))


def in_steps(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Group items, ending a group once it reaches `STEP_BYTES` or `STEP_ITEMS`."""
    step: list[Item] = []
    total = 0
    for item in items:
        step.append(item)
        total += size(item)
        if total >= STEP_BYTES or len(step) == STEP_ITEMS:
            yield step
            step, total = [], 0
    if step:
        yield step
