"""Bounds how many calls run at once, in all and for one connection."""

import threading
from typing import Generic, TypeVar

Taker = TypeVar("Taker")


class Turns(Generic[Taker]):
    """They are given in order of asking, passing over a connection that has all that it may."""

    def __init__(self, total: int, per_connection: int | None = None) -> None:
        self.total, self._per_connection = total, per_connection
        self.holders: dict[Taker, str] = {}  # and their connections
        self.waiting: dict[Taker, tuple[str, threading.Lock]] = {}
        self._lock = threading.Lock()

    def try_take(self, taker: Taker, connection: str) -> bool:
        with self._lock:
            return self._grant(taker, connection)

    def wait_for(self, taker: Taker, connection: str) -> None:
        """Return with a turn, or without one if the taker is made to `leave` meanwhile."""
        woken = threading.Lock()
        woken.acquire()
        with self._lock:
            if self._grant(taker, connection):
                return
            self.waiting[taker] = connection, woken
        woken.acquire()

    def leave(self, taker: Taker) -> None:
        """Stop waiting."""
        with self._lock:
            if taker in self.waiting:
                self.waiting.pop(taker)[1].release()

    def give_back(self, taker: Taker) -> None:
        with self._lock:
            self.holders.pop(taker, None)
            for waiter, (connection, woken) in self.waiting.items():
                if self._grant(waiter, connection):
                    del self.waiting[waiter]
                    woken.release()
                    return

    def _grant(self, taker: Taker, connection: str) -> bool:
        if len(self.holders) >= self.total:
            return False
        most = self._per_connection
        if most is not None and list(self.holders.values()).count(connection) >= most:
            return False
        self.holders[taker] = connection
        return True
