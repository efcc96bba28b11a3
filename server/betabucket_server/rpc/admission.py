"""The threads that calls run on, and the bound on how many may wait for one."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from betabucket_server.rpc.roles import SELECTS, UPDATES

MAX_CALLS = 256

Behaviour = TypeVar("Behaviour", bound=Callable[..., Any])


class Lane(ThreadPoolExecutor):
    """Workers, and a count of the calls that are running on them or waiting to."""

    def __init__(self, name: str, workers: int, capacity: int) -> None:
        super().__init__(min(workers, capacity), thread_name_prefix=name)
        self.name, self.capacity = name, capacity
        self.calls: list[None] = []  # Appending and popping need no lock.

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        self.calls.append(None)
        return super().submit(self._run, work, arguments)

    def _run(self, work: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        try:
            work(*arguments)
        finally:
            self.calls.pop()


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
        done: Future[Any] = Future()
        done.set_result(work(*arguments))
        return done


def run_on(pool: ThreadPoolExecutor, behaviour: Behaviour) -> Behaviour:
    """Have gRPC run a method on this pool, by the means that its own health service uses."""
    vars(behaviour)["experimental_thread_pool"] = pool
    return behaviour
