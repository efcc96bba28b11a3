"""The one SQLite connection: its schema, its transactions, and what its errors mean."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from betabucket_server.journal.contract import StoreError, StoreUnavailable
from betabucket_server.journal.integrity import check_format, damaged
from betabucket_server.journal.manifest import Manifest
from betabucket_server.journal.sqlite.disk import DiskThread
from betabucket_server.journal.sqlite.folder import Folder

Result = TypeVar("Result")

# Troubles of the disk or the system. Our SQL never varies, so any other error means a damaged file.
_TRANSIENT_ERRORS = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}
_FAILURES = (sqlite3.Error, OSError, UnicodeDecodeError)
# Half the usual size, since even a small entry takes a page of its own.
_PAGE_BYTES = 2048
# From SQLite's file format: what an overflow page holds, and the least that a row keeps out of it.
_OVERFLOW_BYTES = _PAGE_BYTES - 4
_LOCAL_BYTES = (_PAGE_BYTES - 12) * 32 // 255 - 23

SETTINGS = f"""
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA page_size = {_PAGE_BYTES};
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = {(4 << 20) // _PAGE_BYTES};
    PRAGMA journal_size_limit = {8 << 20};
"""

SCHEMA = """
    BEGIN;
    CREATE TABLE store (commits INTEGER);
    CREATE TABLE journals (id INTEGER PRIMARY KEY, name TEXT UNIQUE, head INTEGER, mark INTEGER);
    CREATE TABLE snapshots (journal INTEGER PRIMARY KEY, sequence INTEGER, manifest BLOB);
    CREATE TABLE pieces (
        journal INTEGER, id INTEGER, padding BLOB, data BLOB,
        UNIQUE (journal, id)
    );
    CREATE TABLE entries (
        journal INTEGER, sequence INTEGER, mark INTEGER, padding BLOB, data BLOB,
        UNIQUE (journal, sequence)
    );
    INSERT INTO store VALUES (1);
    PRAGMA user_version = 1;
    COMMIT;
"""


class Database:
    """One thread uses one connection for all: older SQLite can lose commits when two write.

    A write that fails because the disk has stalled, like any that fails, may yet be committed.
    """

    def __init__(self, folder: Path) -> None:
        self._where = f"the database in {folder}"
        with self._explaining(), ExitStack() as opened:
            self._folder = opened.enter_context(closing(Folder(folder)))
            self._commits = self._check_and_count_commits() if self._folder.has_database() else 0
            self._sql = sqlite3.connect(
                self._folder.database, isolation_level=None, check_same_thread=False, timeout=1
            )
            opened.callback(self._sql.close)
            self._sql.executescript(SETTINGS)
            if not self._commits:
                self._sql.executescript(SCHEMA)
                self._commits = 1
            self.version = _format_version(self._sql)
            # A killed server's last commit may be only in the system's cache. This syncs it.
            self._empty_log()
            self._folder.acknowledge(self._commits)
            self._folder.sync()
            self._opened = opened.pop_all()
        self._disk = DiskThread(self._where)

    def read(self, query: Callable[[sqlite3.Connection], Result]) -> Result:
        return self._on_disk(query)

    def select(self, query: str, *values: object) -> list[Any]:
        return self.read(lambda sql: sql.execute(query, values).fetchall())

    def write(self, change: Callable[[sqlite3.Connection], Result]) -> Result:
        """Make the change in one transaction, and return once it is on disk."""

        def commit(sql: sqlite3.Connection) -> Result:
            # Counted first, since a commit that fails may yet be on the disk.
            self._commits += 1
            with sql:
                sql.execute("BEGIN")
                result = change(sql)
                sql.execute("UPDATE store SET commits = ?", (self._commits,))
            self._folder.acknowledge(self._commits)
            return result

        return self._on_disk(commit)

    def write_rows(self, statement: str, rows: list[Any]) -> None:
        # Freed on the caller's thread, the cursor would reset a statement that is in use again.
        self.write(lambda sql: sql.executemany(statement, rows).close())

    def require_version(self, version: int) -> None:
        """Raise the folder's format version, which is one number for all of its journals."""
        if version <= self.version:
            return
        check_format(f"what is to be written to {self._where}", version)

        def raise_version(sql: sqlite3.Connection) -> None:
            sql.execute(f"PRAGMA user_version = {max(version, _format_version(sql))}")

        self.write(raise_version)
        self.version = max(version, self.version)

    def flush_erasures(self) -> None:
        """Zero deleted rows in the database file too, not only in the log, and empty the log."""
        self._on_disk(lambda _: self._empty_log())

    def check_not_stalled(self) -> None:
        self._disk.check()

    def close(self) -> None:
        self._disk.stop(self._opened.close)

    def _on_disk(self, job: Callable[[sqlite3.Connection], Result]) -> Result:
        with self._explaining():
            return self._disk.run(lambda: job(self._sql))

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self._explain(error) from error

    def _explain(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if isinstance(error, OSError) or code in _TRANSIENT_ERRORS:
            return StoreUnavailable(f"cannot use {self._where}: {error}")
        return damaged(f"{self._where} ({error})")

    def _empty_log(self) -> None:
        self._sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def _check_and_count_commits(self) -> int:
        """Check the database and count its commits, read-only so that a refusal spoils nothing."""
        path = self._folder.database.absolute()
        # A first start that was cut short may have left a transaction to roll back.
        mode = "ro" if self._folder.acknowledged else "rw"
        with closing(sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True)) as sql:
            version = _format_version(sql)
            check_format(self._where, version)
            commits = self._check_tables(sql) if version else 0
        Path(f"{path}-shm").unlink(missing_ok=True)
        self._folder.check_nothing_lost(commits)
        return commits

    def _check_tables(self, sql: sqlite3.Connection) -> int:
        if sql.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise damaged(self._where)
        names = dict(sql.execute("SELECT id, name FROM journals WHERE typeof(head) = 'integer'"))
        snapshots = sql.execute("SELECT journal, sequence, manifest FROM snapshots")
        for journal_id, sequence, stored in snapshots:
            name = names.pop(journal_id, None)
            manifest = Manifest.decode(name, stored)
            if (manifest.journal, manifest.position.sequence) != (name, sequence):
                raise damaged(f"the journal {manifest.journal!r}")
        match sql.execute("SELECT commits FROM store").fetchall():
            case [(int(commits),)] if commits > 0 and not names:
                return commits
        raise damaged(self._where)


def _format_version(sql: sqlite3.Connection) -> int:
    return int(sql.execute("PRAGMA user_version").fetchone()[0])


def padding(data: bytes | memoryview) -> int:
    """Return how many zeros, put before the data, push all of it onto overflow pages.

    `secure_delete` alone is not enough: when SQLite rebalances a table it can leave copies of rows
    in the gaps of its pages. Overflow pages are never moved or shared, and are zeroed when freed.
    """
    return _LOCAL_BYTES + -len(data) % _OVERFLOW_BYTES
