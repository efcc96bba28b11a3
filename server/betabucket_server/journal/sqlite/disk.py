"""The thread that waits for the disk, so that nobody else need wait for ever."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from betabucket_server.journal.contract import StoreUnavailable

Result = TypeVar("Result")

STALLED_AFTER = 5.0  # seconds in one job. Long work comes in steps of about a megabyte.


class DiskThread:
    """Runs jobs one at a time, in order. A system call cannot be interrupted, only waited out."""

    def __init__(self, where: str) -> None:
        self._where = where
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        self._jobs = queue.SimpleQueue()
        self._busy_since: float | None = None
        self._lock, self._stopped = threading.Lock(), False
        self._thread = threading.Thread(target=self._work, name="disk", daemon=True)
        self._thread.start()

    def run(self, job: Callable[[], Result]) -> Result:
        """If the disk stalls, a job that has begun may yet finish, and any other never begins."""
        patience = self.check()
        outcome: Future[Result] = Future()
        with self._lock:
            if self._stopped:
                raise StoreUnavailable(f"{self._where} is closed")
            self._jobs.put((job, outcome))
        try:
            while True:
                try:
                    return outcome.result(patience)
                except TimeoutError:
                    if outcome.done():  # It was the job's own, or the job has only just ended.
                        return outcome.result()
                    patience = self.check()
        finally:
            outcome.cancel()

    def check(self) -> float:
        """Raise if the disk has stalled. Otherwise give the seconds until it soonest could have."""
        since = self._busy_since
        left = STALLED_AFTER - (0 if since is None else time.monotonic() - since)
        if left <= 0:
            raise StoreUnavailable(f"the disk of {self._where} has stalled")
        return left

    def stop(self, last_job: Callable[[], None]) -> None:
        """The last job is run even after a stall, but is then not waited for."""
        with self._lock:
            self._stopped = True
            self._jobs.put((last_job, Future()))
            self._jobs.put(None)
        with suppress(StoreUnavailable):
            while self._thread.is_alive():
                self._thread.join(self.check())

    def _work(self) -> None:
        while taken := self._jobs.get():
            self._do(*taken)
            del taken  # or an idle thread would hold on to the last job's data

    def _do(self, job: Callable[[], Any], outcome: Future[Any]) -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        self._busy_since = time.monotonic()
        try:
            outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)
        finally:
            self._busy_since = None
