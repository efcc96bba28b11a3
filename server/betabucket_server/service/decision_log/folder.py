"""The log on disk: FOLDER/TABLE/bandit=NAME/day=YYYY-MM-DD/LIFE-RANDOM.parquet.

Any number of servers may share it. A file is written aside and renamed in, so each is whole.
"""

import glob
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, NamedTuple

from betabucket_server.model.settings import DAY
from betabucket_server.service.decision_log.engine import Engine
from betabucket_server.service.decision_log.tables import DECISIONS, TABLES, Table

_ABANDONED_AFTER = 600  # seconds, for a draft that a killed server left
_FILES_PER_SEARCH = 500


class Owner(NamedTuple):
    """Whose rows they are. A name has no slash, and never stands alone in a path."""

    name: str
    life: str  # tells it from any other bandit that has had the name


class Folder:
    def __init__(self, path: Path) -> None:
        self._root = path.absolute()
        self._drafts = self._root / "_drafts"
        self._root.mkdir(0o700, parents=True, exist_ok=True)
        self._open_lock().close()  # A folder that cannot be written to fails the start.
        self._writer = Engine()

    def close(self) -> None:
        self._writer.close()

    def write(self, table: Table, owner: Owner, day: int, entries: Sequence[bytes]) -> None:
        """`day` counts from the epoch."""
        folder = self._root / table.name / f"bandit={owner.name}" / _day_name(day)
        lines = "SELECT unnest(string_split($lines, chr(10))) AS line"
        parsed = f"SELECT unnest(from_json(line, '{json.dumps(table.fields)}')) FROM ({lines})"
        self._copy(
            self._writer,
            f"WITH entries AS ({parsed}) {table.query}",
            {"lines": b"\n".join(entries).decode()},
            folder / f"{owner.life}-{secrets.token_hex(8)}.parquet",
        )

    def erase_bandit(self, owner: Owner) -> None:
        with self._exclusively():
            for table in TABLES:
                for file in self._files(table, owner):
                    file.unlink()
                folder = self._root / table / f"bandit={owner.name}"
                for maybe_empty in [*folder.glob("day=*"), folder]:
                    with suppress(OSError):
                        maybe_empty.rmdir()

    def erase_segments(self, owner: Owner, segments: list[str], until: float) -> None:
        """Rewrite the files that have decisions of these segments from then or before."""
        source = "read_parquet($files, hive_partitioning = false)"
        erased = "segment IN (SELECT unnest($segments)) AND time <= to_timestamp($until)"
        terms = {"segments": segments, "until": until}
        with self._exclusively(), closing(Engine()) as engine:
            files = [glob.escape(str(file)) for file in self._files(DECISIONS.name, owner)]
            for first in range(0, len(files), _FILES_PER_SEARCH):
                some = terms | {"files": files[first : first + _FILES_PER_SEARCH]}
                search = f"SELECT DISTINCT filename FROM {source} WHERE {erased}"
                for (file,) in engine.run(search, some):
                    one = terms | {"files": glob.escape(file)}
                    self._copy(engine, f"FROM {source} WHERE NOT ({erased})", one, Path(file))

    def expire(self, before: float) -> None:
        """Delete the days that ended before then, and any abandoned drafts."""
        first_kept = _day_name(int(max(before, 0) // DAY))
        with self._exclusively():
            for table in TABLES:
                for day in list((self._root / table).glob("bandit=*/day=????-??-??")):
                    if day.name < first_kept:
                        shutil.rmtree(day)
            for draft in self._drafts.glob("*.draft"):
                with suppress(FileNotFoundError):
                    if draft.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                        draft.unlink()

    def _files(self, table: str, owner: Owner) -> list[Path]:
        folder = self._root / table / f"bandit={owner.name}"
        return list(folder.glob(f"day=*/{owner.life}-*.parquet"))

    def _made(self, folder: Path) -> Path:
        """A folder that only its owner can enter, at every level."""
        if folder != self._root:
            self._made(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        return folder

    def _copy(self, engine: Engine, query: str, parameters: dict[str, Any], target: Path) -> None:
        draft = self._made(self._drafts) / f"{secrets.token_hex(8)}.draft"
        try:
            copy = f"COPY ({query}) TO $draft (FORMAT parquet)"
            engine.run(copy, parameters | {"draft": str(draft)})
            draft.chmod(0o600)
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            self._made(target.parent)  # only now, since an erasure removes empty folders
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        """Or one server's rewrite of a file could bring back what another had erased."""
        import fcntl  # Windows lacks it, and reads backups through the service all the same.

        with self._open_lock() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _open_lock(self) -> IO[str]:
        (lock := self._made(self._drafts) / "lock").touch(0o600)
        return lock.open("w")


def _day_name(day: int) -> str:
    return f"day={datetime.fromtimestamp(day * DAY, UTC):%Y-%m-%d}"
