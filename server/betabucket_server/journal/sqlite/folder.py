"""The data folder: its lock, its permissions, and a second copy of the count of commits."""

import fcntl
import logging
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from betabucket_server.journal.contract import Corrupt, StoreError
from betabucket_server.journal.integrity import damaged, with_checksum, without_checksum

DATABASE = "journal.db"
ACKNOWLEDGED = "acknowledged"

log = logging.getLogger(__name__)


class Folder:
    """Holds the folder's lock, and keeps the count of commits in a file beside the database.

    SQLite takes a log that was cut short for one whose last commits never finished, and an empty
    file for a new database. Comparing the two counts shows up both. The file is written after each
    commit, so it is never ahead, and needs no fsync: a power cut can only leave its count too low.
    """

    def __init__(self, path: Path) -> None:
        self.database = path / DATABASE
        self._count_file = path / ACKNOWLEDGED
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as opened:
            self._folder_fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            opened.callback(os.close, self._folder_fd)
            self._lock(path)
            if not self._count_file.exists():
                self._create_count_file()
            self.acknowledged = self._read_count()
            # SQLite would delete the log of a database that has no bytes.
            if self.acknowledged and not self.has_database():
                raise damaged(str(self.database))
            self.database.touch(mode=0o600)
            _make_private(path)
            self._count_fd = os.open(self._count_file, os.O_WRONLY)
            opened.callback(os.close, self._count_fd)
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
        os.pwrite(self._count_fd, _encode_count(commits), 0)

    def sync(self) -> None:
        os.fsync(self._count_fd)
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

    def _create_count_file(self) -> None:
        existed = self.database.exists()
        if existed:
            log.warning("%s is missing: taking the database as it stands", self._count_file)
        draft = self._count_file.with_suffix(".new")
        with draft.open("wb") as file:
            file.write(_encode_count(1 if existed else 0))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._count_file)
        os.fsync(self._folder_fd)

    def _read_count(self) -> int:
        try:
            return int.from_bytes(without_checksum(ACKNOWLEDGED, self._count_file.read_bytes()))
        except Corrupt:
            raise Corrupt(f"{self._count_file} is damaged; {self._remedy()}") from None

    def _remedy(self) -> str:
        return f"restore a backup, or delete {self._count_file} to go on with what is left"


def _encode_count(commits: int) -> bytes:
    return with_checksum(commits.to_bytes(8))


def _make_private(folder: Path) -> None:
    files = list(folder.iterdir())
    ours = [file for file in files if file.name.startswith((DATABASE, ACKNOWLEDGED))]
    for file in ours:
        file.chmod(0o600)
    # Leave the folder's own mode alone if it holds other things too, or another user owns it.
    if len(ours) == len(files):
        with suppress(PermissionError):
            folder.chmod(0o700)
