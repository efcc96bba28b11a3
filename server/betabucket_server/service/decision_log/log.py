"""A server's log: a bounded queue, and two threads that alone touch the disk.

One writes. The other erases, which can take long, and so must not hold up the writing.
"""

import logging
import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from betabucket_server.model.settings import DAY
from betabucket_server.service.decision_log.folder import Folder, Owner
from betabucket_server.service.decision_log.tables import DROPPED, TABLES

log = logging.getLogger(__name__)

QUEUE_BYTES = 64 * 2**20
_WRITE_AT_BYTES = 8 * 2**20
_EXPIRE_EVERY = 600.0  # seconds
_TIME_TO_STOP = 10.0

Erasure = Callable[[Folder], None]


class Partition(NamedTuple):
    table: str
    owner: Owner
    day: int  # from the epoch


class Entry(NamedTuple):
    line: bytes
    rows: int
    size: int  # in bytes, once its rows are spelled out


@dataclass
class Gap:
    """Rows that were dropped."""

    kind: str
    time: float
    until: float
    rows: int = 0


class DecisionLog:
    def __init__(self, folder: Path, retention: float = 30 * DAY, interval: float = 10.0) -> None:
        self.folder, self._retention, self._interval = Folder(folder), retention, interval
        self.written = self.dropped = 0  # rows
        self.erasures: deque[Erasure] = deque()  # those whose rows have all been written
        self._now: Callable[[], float] = time.time
        self._lock = threading.Lock()  # of the next four, and never held across I/O
        self._queue: defaultdict[Partition, list[Entry]] = defaultdict(list)
        self._bytes = 0  # in the queue, or being written
        self._gaps: dict[tuple[Owner, str], Gap] = {}
        self._asked: list[Erasure] = []
        self._writing, self._erasing = threading.Lock(), threading.Lock()
        self._write_now, self._erase_now = threading.Event(), threading.Event()
        self._expired_at, self._stopping = -math.inf, False

    def add(self, partition: Partition, entry: Entry) -> None:
        with self._lock:
            if fits := self._bytes + entry.size <= QUEUE_BYTES:
                self._queue[partition].append(entry)
                self._bytes += entry.size
        if not fits:
            self.drop(partition.table, partition.owner, entry.rows)
        if self._bytes >= _WRITE_AT_BYTES:
            self._write_now.set()

    def drop(self, table: str, owner: Owner, rows: int) -> None:
        now = self._now()
        with self._lock:
            self.dropped += rows
            gap = self._gaps.setdefault((owner, table), Gap(table, now, now))
            gap.until, gap.rows = now, gap.rows + rows

    def erase(self, erasure: Erasure) -> None:
        """It runs once all that is in the queue has been written, and until it succeeds."""
        with self._lock:
            self._asked.append(erasure)
        self._write_now.set()

    def flush(self) -> None:
        """Do now all that the threads would."""
        self._write()
        self._erase()

    @contextmanager
    def running(self, now: Callable[[], float]) -> Iterator[None]:
        self._now, self._stopping = now, False
        jobs = {self._write: self._write_now, self._erase: self._erase_now}
        for job, wake in jobs.items():
            threading.Thread(target=self._repeat, args=(job, wake), daemon=True).start()
        try:
            yield
        finally:
            self._stopping = True
            for wake in jobs.values():
                wake.set()
            last = threading.Thread(target=self.flush, daemon=True)
            last.start()
            last.join(_TIME_TO_STOP)
            if last.is_alive() or self.erasures:
                log.error("the decision log was not written or erased to its end")
            if not last.is_alive():
                self.folder.close()

    def _repeat(self, job: Callable[[], None], wake: threading.Event) -> None:
        while True:
            wake.wait(self._interval)
            wake.clear()
            if self._stopping:
                return
            job()

    def _write(self) -> None:
        with self._writing:
            with self._lock:
                queue, self._queue = self._queue, defaultdict(list)
                asked, self._asked = self._asked, []
            for (table, owner, day), entries in queue.items():
                rows = sum(entry.rows for entry in entries)
                if self._try_to_write(table, owner, day, [entry.line for entry in entries]):
                    self.written += rows
                else:
                    self.drop(table, owner, rows)
                with self._lock:
                    self._bytes -= sum(entry.size for entry in entries)
            self._write_gaps()
            if self._bytes < _WRITE_AT_BYTES and not (self._asked or self._stopping):
                self._write_now.clear()  # It was set on account of what has just been written.
            if asked:
                self.erasures.extend(asked)
                self._erase_now.set()

    def _write_gaps(self) -> None:
        """A gap is kept until the disk has taken it."""
        for (owner, table), gap in self._gaps.copy().items():
            with self._lock:
                line, rows, until = msgspec.json.encode(gap), gap.rows, gap.until
            if self._try_to_write(DROPPED.name, owner, int(until // DAY), [line]):
                with self._lock:
                    gap.time, gap.rows = until, gap.rows - rows
                    if not gap.rows:
                        del self._gaps[owner, table]

    def _try_to_write(self, table: str, owner: Owner, day: int, lines: list[bytes]) -> bool:
        try:
            self.folder.write(TABLES[table], owner, day, lines)
        except Exception as error:
            log.warning("the %s of %s could not be logged: %s", table, owner.name, _cause(error))
            return False
        return True

    def _erase(self) -> None:
        with self._erasing:
            for erasure in self.erasures.copy():
                if self._try_to_erase(erasure):
                    self.erasures.remove(erasure)
            if (now := self._now()) >= self._expired_at + _EXPIRE_EVERY:
                self._expired_at = now
                self._try_to_erase(lambda folder: folder.expire(now - self._retention))

    def _try_to_erase(self, erasure: Erasure) -> bool:
        try:
            erasure(self.folder)
        except Exception as error:
            log.warning("erasing from the decision log failed: %s", _cause(error))
            return False
        return True


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0][:300]
