"""The thread that waits for the disk, so that nobody else need wait for ever."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from betabucket_server.journal.contract import StoreUnavailable

Result = TypeVar("Result")

STALLED_AFTER = 5.0  # seconds in one job. Long work comes in steps of about a megabyte.


class _Job(Generic[Result]):
    """Lighter than a `Future`, whose cost would show in every write."""

    __slots__ = ("finished", "given_up", "outcome", "work")
    outcome: Result | BaseException

    def __init__(self, work: Callable[[], Result]) -> None:
        self.work, self.given_up = work, False
        self.finished = threading.Lock()
        self.finished.acquire()


class DiskThread:
    """Runs jobs one at a time, in order. A system call cannot be interrupted, only waited out."""

    def __init__(self, where: str) -> None:
        self._where = where
        self._jobs: SimpleQueue[_Job[Any] | None] = SimpleQueue()
        self._busy_since: float | None = None
        self._lock, self._stopped = threading.Lock(), False
        self._thread = threading.Thread(target=self._work, name="disk", daemon=True)
        self._thread.start()

    def run(self, work: Callable[[], Result]) -> Result:
        """If the disk stalls, work that has begun may yet finish, and any other never begins."""
        patience, job = self.check(), _Job(work)
        with self._lock:
            if self._stopped:
                raise StoreUnavailable(f"{self._where} is closed")
            self._jobs.put(job)
        try:
            while not job.finished.acquire(timeout=patience):
                patience = self.check()
        finally:
            job.given_up = True
        if isinstance(job.outcome, BaseException):
            raise job.outcome
        return job.outcome

    def check(self) -> float:
        """Raise if the disk has stalled. Otherwise give the seconds until it soonest could have."""
        since = self._busy_since
        left = STALLED_AFTER - (0 if since is None else time.monotonic() - since)
        if left <= 0:
            raise StoreUnavailable(f"the disk of {self._where} has stalled")
        return left

    def stop(self, last_work: Callable[[], None]) -> None:
        """The last work is done even after a stall, but is then not waited for."""
        with self._lock:
            self._stopped = True
            self._jobs.put(_Job(last_work))
            self._jobs.put(None)
        with suppress(StoreUnavailable):
            while self._thread.is_alive():
                self._thread.join(self.check())

    def _work(self) -> None:
        while job := self._jobs.get():
            if not job.given_up:
                self._busy_since = time.monotonic()
                try:
                    job.outcome = job.work()
                except BaseException as error:
                    job.outcome = error
                self._busy_since = None
                job.finished.release()
            del job  # or an idle thread would hold on to the last job's data
