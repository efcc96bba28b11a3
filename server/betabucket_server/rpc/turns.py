"""Bounds how many calls run at once, in all and for one connection."""

import threading
from time import monotonic
from typing import Generic, NamedTuple, TypeVar

Taker = TypeVar("Taker")


class _Wait(NamedTuple):
    connection: str
    woken: threading.Lock
    stale_at: float


class Turns(Generic[Taker]):
    """They are given in order of asking, passing over a connection that has all that it may.

    A taker that has waited for half of its time goes after all that have not. Otherwise, in a long
    queue, each would get its turn just before its deadline, and only start work that it cannot end.
    """

    def __init__(self, total: int, per_connection: int | None = None) -> None:
        self.total, self._per_connection = total, per_connection
        self.holders: dict[Taker, str] = {}  # and their connections
        self.waiting: dict[Taker, _Wait] = {}
        self._lock = threading.Lock()

    def try_take(self, taker: Taker, connection: str) -> bool:
        with self._lock:
            return self._grant(taker, connection)

    def wait_for(self, taker: Taker, connection: str, seconds_left: float) -> None:
        """Return with a turn, or without one if the taker is made to `leave` meanwhile."""
        woken = threading.Lock()
        woken.acquire()
        with self._lock:
            if self._grant(taker, connection):
                return
            self.waiting[taker] = _Wait(connection, woken, monotonic() + seconds_left / 2)
        woken.acquire()

    def leave(self, taker: Taker) -> None:
        """Stop waiting."""
        with self._lock:
            if taker in self.waiting:
                self.waiting.pop(taker).woken.release()

    def give_back(self, taker: Taker) -> None:
        with self._lock:
            self.holders.pop(taker, None)
            if self.waiting:
                self._wake_next()

    def _wake_next(self) -> None:
        now = monotonic()
        for taker, wait in sorted(self.waiting.items(), key=lambda each: each[1].stale_at <= now):
            if self._grant(taker, wait.connection):
                self.waiting.pop(taker).woken.release()
                return

    def _grant(self, taker: Taker, connection: str) -> bool:
        if len(self.holders) >= self.total:
            return False
        most = self._per_connection
        if most is not None and list(self.holders.values()).count(connection) >= most:
            return False
        self.holders[taker] = connection
        return True
