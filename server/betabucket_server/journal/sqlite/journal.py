"""A journal in SQLite. Long jobs go in short steps, so that appends get their turn between."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from sqlite3 import Connection

from betabucket_server.journal.contract import Entry, Position, Snapshot, StoreUnavailable
from betabucket_server.journal.group_commit import GroupCommit
from betabucket_server.journal.integrity import random_id
from betabucket_server.journal.manifest import Manifest, Piece, in_steps, plan_snapshot
from betabucket_server.journal.sqlite.database import Database
from betabucket_server.journal.sqlite.rows import Leftover, Rows

Append = Callable[[Connection], list[Entry]]


class SqliteJournal:
    shared = False

    def __init__(
        self,
        rows: Rows,
        database: Database,
        appends: GroupCommit[Append, list[Entry]],
        with_leftovers: set["SqliteJournal"],
    ) -> None:
        self._rows = rows
        self._database = database
        self._appends = appends
        self._with_leftovers = with_leftovers  # the store's journals that still have rows to erase
        # Held across all the steps of reading, writing or erasing a snapshot.
        self._snapshot_lock = threading.RLock()

    def load(self) -> Snapshot:
        fetched: dict[int, object] = {}
        with self._snapshot_lock:
            manifest = self._database.read(self._rows.manifest)
            for step in in_steps(manifest.pieces(), lambda piece: piece.size):
                fetched |= self._database.read(self._rows.pieces, step)
        return manifest.assemble(fetched)

    def read(self, after: Position) -> list[Entry]:
        def first_step(sql: Connection) -> list[Entry]:
            entries = self._rows.entries(sql, after)
            return next(in_steps(entries, lambda entry: len(entry.payload)), [])

        return self._database.read(first_step)

    def append(self, after: Position, payloads: Sequence[bytes]) -> list[Entry]:
        return self._appends.submit(lambda sql: self._rows.append(sql, after, payloads))

    def require_version(self, version: int) -> None:
        if version > self._database.version:
            self.last_sequence()  # Raises `Deleted` if the journal was, before anything changes.
        self._database.require_version(version)

    def last_sequence(self) -> int:
        return self._database.read(self._rows.last_sequence)

    def snapshot_sequence(self) -> int:
        return self._database.read(self._rows.snapshot_sequence)

    def save(self, position: Position, parts: Mapping[str, bytes | None], since: int) -> bool:
        with self._snapshot_lock:
            stored = self._database.read(self._rows.manifest)
            if not stored.may_be_replaced_by(position, parts, since):
                return False
            self._database.read(self._rows.check_position, position)
            with self._then_erase_leftovers():
                manifest = self._write_pieces(position, parts, stored.parts)
                self._database.write(self._rows.put_manifest, manifest)
        return True

    def create(
        self,
        sequence: int,
        parts: Mapping[str, bytes],
        version: int,
        replaced: "SqliteJournal | None" = None,
    ) -> bool:
        self._database.require_version(version)
        with self._snapshot_lock, self._then_erase_leftovers():
            manifest = self._write_pieces(Position(sequence, random_id()), parts, {})
            if replaced is None:
                return self._database.write(self._rows.create, manifest)
            with replaced._snapshot_lock, replaced._then_erase_leftovers():
                return self._database.write(self._rows.replace, replaced._rows, manifest)

    def delete(self) -> bool:
        with self._snapshot_lock, self._then_erase_leftovers():
            return self._database.write(self._rows.delete)

    def erase_leftovers(self) -> None:
        """Erase the rows that no reader can reach. If that fails, the store tries again later."""
        with self._snapshot_lock:
            self._with_leftovers.add(self)
            while entries := self._database.read(self._rows.old_entries):
                self._erase(entries)
            self._erase(self._database.read(self._rows.unused_pieces))
            self._database.flush_erasures()
            self._with_leftovers.discard(self)

    @contextmanager
    def _then_erase_leftovers(self) -> Iterator[None]:
        """Erase after a failure too: half a snapshot may be what fills the disk."""
        try:
            yield
        except StoreUnavailable:
            with suppress(StoreUnavailable):
                self.erase_leftovers()
            raise
        self.erase_leftovers()

    def _erase(self, leftovers: list[Leftover]) -> None:
        for step in in_steps(leftovers, lambda row: row.size):
            self._database.write(self._rows.erase, step)

    def _write_pieces(
        self, position: Position, parts: Mapping[str, bytes | None], kept: Mapping[str, list[Piece]]
    ) -> Manifest:
        manifest, steps = plan_snapshot(self._rows.name, position, parts, kept)
        for step in steps:
            self._database.write(self._rows.put_pieces, step)
        return manifest
