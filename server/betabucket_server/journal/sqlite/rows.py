"""One journal's rows in SQLite. The caller supplies the connection, and any transaction."""

from collections.abc import Iterator, Sequence, Sized
from sqlite3 import Connection
from typing import Any, NamedTuple

from betabucket_server.journal.contract import Deleted, Entry, Position
from betabucket_server.journal.integrity import checksum, damaged, deleted, diverged, verified
from betabucket_server.journal.manifest import STEP_ITEMS, Manifest, NewPiece, Piece
from betabucket_server.journal.sqlite.schema import padding

_LAST_SEQUENCE = 2**63 - 1


class Leftover(NamedTuple):
    """A row that no reader can reach any more."""

    table: str
    rowid: int
    size: int


class Rows:
    """Keeps nothing in memory, so after a failed commit the database alone says what happened.

    An entry's mark is its checksum. It need not be random, since SQLite never undoes a commit.
    """

    def __init__(self, journal_id: int, name: str) -> None:
        self.id = journal_id
        self.name = name

    def create(self, sql: Connection, manifest: Manifest) -> bool:
        added = sql.execute(
            "INSERT OR IGNORE INTO journals VALUES (?, ?, ?, ?)",
            (self.id, self.name, *manifest.position),
        ).rowcount
        if added:
            self.put_manifest(sql, manifest)
        return bool(added)

    def replace(self, sql: Connection, other: "Rows", manifest: Manifest) -> bool:
        other.delete(sql)
        return self.create(sql, manifest)

    def delete(self, sql: Connection) -> bool:
        sql.execute("DELETE FROM snapshots WHERE journal = ?", (self.id,))
        return bool(sql.execute("DELETE FROM journals WHERE id = ?", (self.id,)).rowcount)

    def append(self, sql: Connection, after: Position, payloads: Sequence[bytes]) -> list[Entry]:
        added = [
            Entry(Position(sequence, checksum(payload, self.id, sequence)), payload)
            for sequence, payload in enumerate(payloads, after.sequence + 1)
        ]
        head = added[-1].position if added else after
        if not sql.execute(
            "UPDATE journals SET head = ?, mark = ? WHERE id = ? AND head = ? AND mark = ?",
            (*head, self.id, *after),
        ).rowcount:
            unseen = list(self.entries(sql, after))
            return unseen + self.append(sql, unseen[-1].position, payloads)
        sql.executemany(
            "INSERT INTO entries VALUES (?, ?, ?, zeroblob(?), ?)",
            [(self.id, *position, padding(payload), payload) for position, payload in added],
        )
        return added

    def entries(self, sql: Connection, after: Position) -> Iterator[Entry]:
        head = Position(*self._one(sql, "SELECT head, mark FROM journals WHERE id = ?"))
        if after == head:
            return
        self.check_position(sql, after)
        position = after
        for sequence in range(after.sequence + 1, head.sequence + 1):
            position, payload = self._entry(sql, sequence)
            yield Entry(position, payload)
        if position != head:
            raise damaged(f"the end of {self.name!r}")

    def check_position(self, sql: Connection, position: Position) -> None:
        """Raise `Diverged` unless the position is the snapshot's, or a later entry's."""
        start = self.snapshot_sequence(sql)
        if position.sequence == start:
            stored = self.manifest(sql).position
        elif start < position.sequence <= self.last_sequence(sql):
            stored = self._entry(sql, position.sequence).position
        else:
            stored = None
        if stored != position:
            raise diverged(self.name, position)

    def last_sequence(self, sql: Connection) -> int:
        return int(self._one(sql, "SELECT head FROM journals WHERE id = ?")[0])

    def snapshot_sequence(self, sql: Connection) -> int:
        return int(self._one(sql, "SELECT sequence FROM snapshots WHERE journal = ?")[0])

    def manifest(self, sql: Connection) -> Manifest:
        (stored,) = self._one(sql, "SELECT manifest FROM snapshots WHERE journal = ?")
        return Manifest.decode(self.name, stored)

    def put_manifest(self, sql: Connection, manifest: Manifest) -> None:
        sql.execute(
            "REPLACE INTO snapshots VALUES (?, ?, ?)",
            (self.id, manifest.position.sequence, manifest.encode()),
        )

    def pieces(self, sql: Connection, wanted: list[Piece]) -> dict[int, object]:
        query = f"SELECT id, data FROM pieces WHERE journal = ? AND id IN ({_slots(wanted)})"
        return dict(sql.execute(query, (self.id, *(piece.id for piece in wanted))))

    def put_pieces(self, sql: Connection, pieces: list[NewPiece]) -> None:
        sql.executemany(
            "INSERT INTO pieces VALUES (?, ?, zeroblob(?), ?)",
            [(self.id, piece_id, padding(data), data) for piece_id, data in pieces],
        )

    def old_entries(self, sql: Connection) -> list[Leftover]:
        """Return some of the entries that the snapshot has replaced, or that a delete left."""
        try:
            last = self.snapshot_sequence(sql)
        except Deleted:
            last = _LAST_SEQUENCE
        rows = sql.execute(
            "SELECT rowid, length(data) FROM entries WHERE journal = ? AND sequence <= ? LIMIT ?",
            (self.id, last, STEP_ITEMS),
        )
        return [Leftover("entries", *row) for row in rows]

    def unused_pieces(self, sql: Connection) -> list[Leftover]:
        try:
            used = {piece.id for piece in self.manifest(sql).pieces()}
        except Deleted:
            used = set()
        rows = sql.execute(
            "SELECT id, rowid, length(data) FROM pieces WHERE journal = ?", (self.id,)
        )
        return [Leftover("pieces", *row) for piece_id, *row in rows if piece_id not in used]

    def erase(self, sql: Connection, leftovers: list[Leftover]) -> None:
        rowids = [row.rowid for row in leftovers]
        sql.execute(f"DELETE FROM {leftovers[0].table} WHERE rowid IN ({_slots(rowids)})", rowids)

    def _entry(self, sql: Connection, sequence: int) -> Entry:
        query = "SELECT mark, data FROM entries WHERE journal = ? AND sequence = ?"
        mark, data = sql.execute(query, (self.id, sequence)).fetchone() or (0, None)
        payload = verified(f"entry {sequence} of {self.name!r}", data, mark, self.id, sequence)
        return Entry(Position(sequence, mark), payload)

    def _one(self, sql: Connection, query: str) -> Any:
        row = sql.execute(query, (self.id,)).fetchone()
        if row is None:
            raise deleted(self.name)
        return row


def _slots(values: Sized) -> str:
    return ", ".join("?" * len(values))
