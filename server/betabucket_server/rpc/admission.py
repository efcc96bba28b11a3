"""The threads that calls run on, and the bound on how many may wait for one."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, TypeVar

from betabucket_server.rpc.roles import SELECTS, UPDATES

log = logging.getLogger(__name__)

MAX_CALLS = 256

_DONE: Future[Any] = Future()
_DONE.set_result(None)

Work = tuple[Callable[..., Any], tuple[Any, ...]]
Behaviour = TypeVar("Behaviour", bound=Callable[..., Any])


class Lane(ThreadPoolExecutor):
    """Workers, and a count of the calls that are running on them or waiting to.

    gRPC asks for this base class, but makes no use of a call's result. A bare pool spares each
    call the locks of a future, which are a good part of what a select costs.
    """

    def __init__(self, name: str, workers: int, capacity: int) -> None:
        self.name, self.capacity = name, capacity
        self.calls: list[None] = []  # Appending and popping need no lock.
        self._most_workers = min(workers, capacity)
        self._workers: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._waiting: deque[Work | None] = deque()  # None tells a worker to end
        self._idle: list[SimpleQueue[Work | None]] = []

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        """Only gRPC's polling thread calls this."""
        self.calls.append(None)
        if not self._hand_over((work, arguments)) and len(self._workers) < self._most_workers:
            self._workers.append(threading.Thread(target=self._work, name=self.name, daemon=True))
            self._workers[-1].start()
        return _DONE

    def _hand_over(self, work: Work | None) -> bool:
        """Wake the worker that was busy last, whose caches are warm, or else queue the work."""
        with self._lock:
            if self._idle:
                self._idle.pop().put(work)
                return True
            self._waiting.append(work)
            return False

    def _work(self) -> None:
        inbox: SimpleQueue[Work | None] = SimpleQueue()
        while True:
            with self._lock:
                if self._waiting:
                    inbox.put(self._waiting.popleft())
                else:
                    self._idle.append(inbox)
            if (work := inbox.get()) is None:
                return
            try:
                work[0](*work[1])
            except Exception:
                log.exception("gRPC failed to finish a call")
            finally:
                del work  # An idle worker would otherwise keep its last request.
                self.calls.pop()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for _ in self._workers:
            self._hand_over(None)
        for worker in self._workers:
            worker.join()


class Lanes:
    """Apart, so that selects wait neither for updates held up by the store nor for long reads."""

    def __init__(self, capacity: int = MAX_CALLS) -> None:
        self.select = Lane("select", 32, capacity)
        self.update = Lane("update", 32, capacity)
        self.other = Lane("other", 16, capacity)
        self.all = self.select, self.update, self.other

    def for_method(self, name: str) -> Lane:
        return self.select if name in SELECTS else self.update if name in UPDATES else self.other


class AtOnce(ThreadPoolExecutor):
    """Runs work on the thread that brings it. For refusals, which must never queue."""

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        work(*arguments)
        return _DONE


def run_on(pool: ThreadPoolExecutor, behaviour: Behaviour) -> Behaviour:
    """Have gRPC run a method on this pool, by the means that its own health service uses."""
    vars(behaviour)["experimental_thread_pool"] = pool
    return behaviour
