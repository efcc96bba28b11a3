"""The threads that calls run on, and the bound on how many calls may wait for one.

There are three pools, so that selects wait neither for updates that the store holds up nor for
long reads.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Literal

MAX_CALLS = 256

LaneName = Literal["select", "update", "other"]
_WORKERS: dict[LaneName, int] = {"select": 32, "update": 32, "other": 16}


class CountingPool(ThreadPoolExecutor):
    """Knows how many calls are running or waiting, so that the gate can shed the excess."""

    def __init__(self, name: str, workers: int, capacity: int) -> None:
        super().__init__(workers - 1, thread_name_prefix=name)
        # A pool's idle threads take turns, each with cold processor caches. So a call that comes
        # alone goes to a thread that is kept for that.
        self._alone = ThreadPoolExecutor(1, thread_name_prefix=f"{name}-alone")
        self.capacity = capacity
        self.calls: list[None] = []  # A counter that needs no lock: append and pop are atomic.

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        self.calls.append(None)
        submit = self._alone.submit if len(self.calls) == 1 else super().submit
        return submit(self._run, work, arguments)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._alone.shutdown(wait, cancel_futures=cancel_futures)
        super().shutdown(wait, cancel_futures=cancel_futures)

    def _run(self, work: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            return work(*arguments)
        finally:
            self.calls.pop()


Lanes = dict[LaneName, CountingPool]


def open_lanes(capacity: int) -> Lanes:
    return {name: CountingPool(name, workers, capacity) for name, workers in _WORKERS.items()}
