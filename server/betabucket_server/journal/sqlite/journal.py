"""A journal in SQLite. Long jobs go in short steps, so that appends get their turn between."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from operator import itemgetter
from sqlite3 import Connection
from typing import Any

from betabucket_server.journal.contract import Deleted, Entry, Position, Snapshot, StoreUnavailable
from betabucket_server.journal.group_commit import GroupCommit
from betabucket_server.journal.integrity import (
    checksum,
    damaged,
    deleted,
    diverged,
    random_id,
    verified,
)
from betabucket_server.journal.manifest import STEP_ITEMS, Manifest, Piece, in_steps, plan_snapshot
from betabucket_server.journal.sqlite.database import Database, padding

Append = Callable[[Connection], list[Entry]]

_LAST_SEQUENCE = 2**63 - 1


class SqliteJournal:
    """Keeps nothing in memory, so after a failed commit the database alone says what happened.

    An entry's mark is its checksum. It need not be random, since SQLite never undoes a commit.
    """

    shared = False

    def __init__(
        self,
        journal_id: int,
        name: str,
        database: Database,
        appends: GroupCommit[Append, list[Entry]],
        with_leftovers: set["SqliteJournal"],
    ) -> None:
        self._id = journal_id
        self._name = name
        self._database = database
        self._appends = appends
        self._with_leftovers = with_leftovers  # the store's journals that still have rows to erase
        # Held across all the steps of reading, writing or erasing a snapshot.
        self._snapshot_lock = threading.RLock()

    def load(self) -> Snapshot:
        fetched: dict[int, object] = {}
        with self._snapshot_lock:
            manifest = self._database.read(self._manifest)
            for step in in_steps(manifest.pieces(), lambda piece: piece.size):
                slots = ", ".join("?" * len(step))
                query = f"SELECT id, data FROM pieces WHERE journal = ? AND id IN ({slots})"
                fetched.update(self._database.select(query, self._id, *(each.id for each in step)))
        return manifest.assemble(fetched)

    def read(self, after: Position) -> list[Entry]:
        def first_step(sql: Connection) -> list[Entry]:
            return next(in_steps(self._entries(sql, after), lambda entry: len(entry.payload)), [])

        return self._database.read(first_step)

    def append(self, after: Position, payloads: Sequence[bytes]) -> list[Entry]:
        return self._appends.submit(lambda sql: self._append(sql, after, payloads))

    def require_version(self, version: int) -> None:
        if version > self._database.version:
            self.last_sequence()  # Raises `Deleted` if the journal was, before anything changes.
        self._database.require_version(version)

    def confirm(self, position: Position) -> None:
        """A folder has no replicas to wait for."""

    def hold(self) -> None:
        """A folder has no other server to keep out."""

    def last_sequence(self) -> int:
        return self._database.read(self._head).sequence

    def snapshot_sequence(self) -> int:
        return self._database.read(self._snapshot_sequence)

    def save(self, position: Position, parts: Mapping[str, bytes | None], since: int) -> bool:
        with self._snapshot_lock:
            stored = self._database.read(self._manifest)
            if not stored.may_be_replaced_by(position, parts, since):
                return False
            self._database.read(lambda sql: self._check_position(sql, position))
            with self._then_erase_leftovers():
                manifest = self._write_pieces(position, parts, stored.parts)
                self._database.write(lambda sql: self._put_manifest(sql, manifest))
        return True

    def create(
        self,
        sequence: int,
        parts: Mapping[str, bytes],
        version: int,
        replaced: "SqliteJournal | None" = None,
    ) -> bool:
        start = Position(sequence, random_id())

        def insert(sql: Connection) -> bool:
            if replaced:
                replaced._delete(sql)
            statement = "INSERT OR IGNORE INTO journals VALUES (?, ?, ?, ?)"
            if added := sql.execute(statement, (self._id, self._name, *start)).rowcount:
                self._put_manifest(sql, manifest)
            return bool(added)

        self._database.require_version(version)
        with self._then_erase_leftovers():
            manifest = self._write_pieces(start, parts, {})
            with replaced._then_erase_leftovers() if replaced else nullcontext():
                return self._database.write(insert)

    def delete(self) -> bool:
        with self._then_erase_leftovers():
            return self._database.write(self._delete)

    def erase_leftovers(self) -> None:
        """Erase the rows that no reader can reach. If that fails, the store tries again later."""
        with self._snapshot_lock:
            self._with_leftovers.add(self)
            try:
                manifest = self._database.read(self._manifest)
                last, used = manifest.position.sequence, {piece.id for piece in manifest.pieces()}
            except Deleted:
                last, used = _LAST_SEQUENCE, set()
            query = "SELECT rowid, length(data) FROM entries WHERE journal = ? AND sequence <= ?"
            while entries := self._database.select(f"{query} LIMIT {STEP_ITEMS}", self._id, last):
                self._erase("entries", entries)
            query = "SELECT id, rowid, length(data) FROM pieces WHERE journal = ?"
            pieces = self._database.select(query, self._id)
            self._erase("pieces", [row for piece_id, *row in pieces if piece_id not in used])
            self._database.flush_erasures()
            self._with_leftovers.discard(self)

    @contextmanager
    def _then_erase_leftovers(self) -> Iterator[None]:
        """Erase after a failure too: half a snapshot may be what fills the disk."""
        with self._snapshot_lock:
            try:
                yield
            except StoreUnavailable:
                with suppress(StoreUnavailable):
                    self.erase_leftovers()
                raise
            self.erase_leftovers()

    def _erase(self, table: str, rowids_and_sizes: Iterable[Sequence[int]]) -> None:
        for step in in_steps(rowids_and_sizes, itemgetter(1)):
            rowids = [(rowid,) for rowid, _ in step]
            self._database.write_rows(f"DELETE FROM {table} WHERE rowid = ?", rowids)

    def _write_pieces(
        self, position: Position, parts: Mapping[str, bytes | None], kept: Mapping[str, list[Piece]]
    ) -> Manifest:
        manifest, steps = plan_snapshot(self._name, position, parts, kept)
        for step in steps:
            rows = [(self._id, piece_id, padding(data), data) for piece_id, data in step]
            self._database.write_rows("INSERT INTO pieces VALUES (?, ?, zeroblob(?), ?)", rows)
        return manifest

    def _put_manifest(self, sql: Connection, manifest: Manifest) -> None:
        row = (self._id, manifest.position.sequence, manifest.encode())
        sql.execute("REPLACE INTO snapshots VALUES (?, ?, ?)", row)

    def _delete(self, sql: Connection) -> bool:
        sql.execute("DELETE FROM snapshots WHERE journal = ?", (self._id,))
        return bool(sql.execute("DELETE FROM journals WHERE id = ?", (self._id,)).rowcount)

    def _append(self, sql: Connection, after: Position, payloads: Sequence[bytes]) -> list[Entry]:
        added = [
            Entry(Position(sequence, checksum(payload, self._id, sequence)), payload)
            for sequence, payload in enumerate(payloads, after.sequence + 1)
        ]
        head = added[-1].position if added else after
        if not sql.execute(
            "UPDATE journals SET head = ?, mark = ? WHERE id = ? AND head = ? AND mark = ?",
            (*head, self._id, *after),
        ).rowcount:
            unseen = list(self._entries(sql, after))
            return unseen + self._append(sql, unseen[-1].position, payloads)
        sql.executemany(
            "INSERT INTO entries VALUES (?, ?, ?, zeroblob(?), ?)",
            [(self._id, *position, padding(payload), payload) for position, payload in added],
        )
        return added

    def _entries(self, sql: Connection, after: Position) -> Iterator[Entry]:
        head = self._head(sql)
        if after == head:
            return
        self._check_position(sql, after)
        position = after
        for sequence in range(after.sequence + 1, head.sequence + 1):
            position, payload = self._entry(sql, sequence)
            yield Entry(position, payload)
        if position != head:
            raise damaged(f"the end of {self._name!r}")

    def _check_position(self, sql: Connection, position: Position) -> None:
        """Raise `Diverged` unless the position is the snapshot's, or a later entry's."""
        start, stored = self._snapshot_sequence(sql), None
        if position.sequence == start:
            stored = self._manifest(sql).position
        elif start < position.sequence <= self._head(sql).sequence:
            stored = self._entry(sql, position.sequence).position
        if stored != position:
            raise diverged(self._name, position)

    def _entry(self, sql: Connection, sequence: int) -> Entry:
        query = "SELECT mark, data FROM entries WHERE journal = ? AND sequence = ?"
        mark, data = sql.execute(query, (self._id, sequence)).fetchone() or (0, None)
        payload = verified(f"entry {sequence} of {self._name!r}", data, mark, self._id, sequence)
        return Entry(Position(sequence, mark), payload)

    def _head(self, sql: Connection) -> Position:
        return Position(*self._one(sql, "SELECT head, mark FROM journals WHERE id = ?"))

    def _snapshot_sequence(self, sql: Connection) -> int:
        return int(self._one(sql, "SELECT sequence FROM snapshots WHERE journal = ?")[0])

    def _manifest(self, sql: Connection) -> Manifest:
        (stored,) = self._one(sql, "SELECT manifest FROM snapshots WHERE journal = ?")
        return Manifest.decode(self._name, stored)

    def _one(self, sql: Connection, query: str) -> Any:
        row = sql.execute(query, (self._id,)).fetchone()
        if row is None:
            raise deleted(self._name)
        return row
