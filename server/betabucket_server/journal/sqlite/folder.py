"""The data folder: private, held by one server, and with a witness to what was acknowledged."""

import fcntl
import logging
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from betabucket_server.journal.contract import Corrupt, StoreError
from betabucket_server.journal.integrity import damaged, seal, unseal

DATABASE = "journal.db"
WITNESS = "acknowledged"

log = logging.getLogger(__name__)


class Folder:
    """Holds the folder's lock, and keeps the count of commits in a file beside the database.

    SQLite takes a log that was cut short for one whose last commits never finished, and an empty
    file for a new database. The witness tells them apart. It is written after each commit, so it
    is never ahead, and needs no fsync of its own: a power cut can only leave it behind.
    """

    def __init__(self, path: Path) -> None:
        self.database = path / DATABASE
        self._witness = path / WITNESS
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as opened:
            self._folder_fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            opened.callback(os.close, self._folder_fd)
            self._lock(path)
            if not self._witness.exists():
                self._create_witness()
            self.acknowledged = self._read_witness()
            # SQLite would delete the log of a database that has no bytes.
            if self.acknowledged and not self.has_database():
                raise damaged(str(self.database))
            self.database.touch(mode=0o600)
            _make_private(path)
            self._witness_fd = os.open(self._witness, os.O_WRONLY)
            opened.callback(os.close, self._witness_fd)
            self._opened = opened.pop_all()

    def has_database(self) -> bool:
        return self.database.exists() and self.database.stat().st_size > 0

    def check_nothing_lost(self, commits: int) -> None:
        if commits < self.acknowledged:
            raise Corrupt(
                f"{self.database} holds {commits} of {self.acknowledged} acknowledged commits: "
                f"it or its -wal file was cut short, replaced or removed; {self._remedy()}"
            )

    def acknowledge(self, commits: int) -> None:
        os.pwrite(self._witness_fd, _witness_bytes(commits), 0)

    def sync(self) -> None:
        os.fsync(self._witness_fd)
        os.fsync(self._folder_fd)

    def close(self) -> None:
        self._opened.close()

    def _lock(self, path: Path) -> None:
        try:
            fcntl.flock(self._folder_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StoreError(
                f"another server is using {path}; stop it, choose another folder, "
                "or share a Valkey store"
            ) from None

    def _create_witness(self) -> None:
        existed = self.database.exists()
        if existed:
            log.warning("%s is missing: taking the database as it stands", self._witness)
        draft = self._witness.with_suffix(".new")
        with draft.open("wb") as file:
            file.write(_witness_bytes(1 if existed else 0))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._witness)
        os.fsync(self._folder_fd)

    def _read_witness(self) -> int:
        try:
            return int.from_bytes(unseal(WITNESS, self._witness.read_bytes()))
        except Corrupt:
            raise Corrupt(f"{self._witness} is damaged; {self._remedy()}") from None

    def _remedy(self) -> str:
        return f"restore a backup, or delete {self._witness} to go on with what is left"


def _witness_bytes(commits: int) -> bytes:
    return seal(commits.to_bytes(8))


def _make_private(folder: Path) -> None:
    files = list(folder.iterdir())
    ours = [file for file in files if file.name.startswith((DATABASE, WITNESS))]
    for file in ours:
        file.chmod(0o600)
    # A folder that holds other things too, or a volume that another user owns, is not ours to shut.
    if len(ours) == len(files):
        with suppress(PermissionError):
            folder.chmod(0o700)
