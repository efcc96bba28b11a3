"""The default store: every journal in one SQLite database, in a folder that one server holds."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from weakref import WeakValueDictionary

from betabucket_server.journal.contract import Corrupt, Deleted, Diverged, Entry, StoreUnavailable
from betabucket_server.journal.group_commit import GroupCommit
from betabucket_server.journal.integrity import random_id
from betabucket_server.journal.sqlite.database import Database
from betabucket_server.journal.sqlite.journal import Append, SqliteJournal


class SqliteStore:
    def __init__(self, folder: Path, clock: Callable[[], float] = time.time) -> None:
        self._clock, self.clock_is_given = clock, clock is not time.time
        self._database = Database(folder)
        self._appends: GroupCommit[Append, list[Entry]] = GroupCommit(
            lambda group: self._database.write(partial(_append_all, group))
        )
        self._with_leftovers: set[SqliteJournal] = set()
        # One object for each journal, so that its users share its lock.
        self._journals: WeakValueDictionary[int, SqliteJournal] = WeakValueDictionary()
        self._journals_lock = threading.Lock()
        self._closed = threading.Event()
        try:
            self._erase_leftovers_of_a_crash()
        except BaseException:
            self.close()
            raise

    def now(self) -> float:
        return self._clock()

    def names(self) -> list[str]:
        return sorted(name for (name,) in self._database.select("SELECT name FROM journals"))

    def open(self, name: str) -> SqliteJournal | None:
        found = self._database.select("SELECT id FROM journals WHERE name = ?", name)
        return self._journal(found[0][0], name) if found else None

    def create(
        self,
        name: str,
        sequence: int,
        parts: Mapping[str, bytes],
        version: int = 1,
        restoring: bool = False,
    ) -> SqliteJournal | None:
        if self.open(name):
            return None
        journal = self._journal(random_id(), name)
        return journal if journal.create(sequence, parts, version) else None

    def replace(
        self, name: str, sequence: int, parts: Mapping[str, bytes], version: int = 1
    ) -> None:
        journal = self._journal(random_id(), name)
        while not journal.create(sequence, parts, version, self.open(name)):
            pass  # Another thread took the name meanwhile.

    def delete(self, name: str) -> bool:
        # This may be the retry of a delete that failed before all was erased.
        self._erase_leftovers()
        journal = self.open(name)
        return journal is not None and journal.delete()

    def changes(self, timeout: float) -> set[str]:
        """No other process writes here, so this only tells of a stall, and finishes any erasing."""
        self._database.check_not_stalled()
        self._erase_leftovers()
        self._closed.wait(timeout)
        return set()

    def close(self) -> None:
        self._closed.set()
        self._database.close()

    def _journal(self, journal_id: int, name: str) -> SqliteJournal:
        journal = SqliteJournal(
            journal_id, name, self._database, self._appends, self._with_leftovers
        )
        with self._journals_lock:
            return self._journals.setdefault(journal_id, journal)

    def _erase_leftovers_of_a_crash(self) -> None:
        owners = self._database.select(
            "SELECT journal, coalesce(name, '') "
            "FROM (SELECT journal FROM pieces UNION SELECT journal FROM entries) "
            "LEFT JOIN journals ON id = journal"
        )
        self._with_leftovers.update(self._journal(*owner) for owner in owners)
        self._erase_leftovers()

    def _erase_leftovers(self) -> None:
        with suppress(StoreUnavailable):
            for journal in self._with_leftovers.copy():
                journal.erase_leftovers()


def _append_all(group: list[Append], sql: Connection) -> list[list[Entry] | Exception]:
    outcomes: list[list[Entry] | Exception] = []
    for append in group:
        try:
            outcomes.append(append(sql))
        except (Corrupt, Deleted, Diverged) as refusal:
            # Raised before that append wrote anything, so the others go ahead.
            outcomes.append(refusal)
    return outcomes
