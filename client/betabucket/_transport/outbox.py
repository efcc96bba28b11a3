"""A bounded queue that a thread of its own empties, through outages, and at exit."""

import atexit
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from betabucket._transport import forks
from betabucket.errors import UnavailableError, UsageError

Item = TypeVar("Item")

CLOSED = "the buffer or stock, or its client, is closed"

_MOST_AT_ONCE = 10_000
_IDLE_SECONDS = 2.0

_every_outbox: "WeakSet[Outbox[Any]]" = WeakSet()


class Outbox(Generic[Item]):
    """Calls `send` with the oldest items until it ends with no `UnavailableError`.

    `give_up` gets the items for which `send` raised anything else, and those still here
    `grace` seconds into `close`. Unless someone waits for it, an item waits `linger` seconds for
    others to go with it.
    """

    def __init__(
        self,
        send: Callable[[list[Item]], None],
        give_up: Callable[[list[Item], Exception], None],
        *,
        capacity: int,
        grace: float,
        linger: float = 0,
    ) -> None:
        self._send = send
        self._give_up = give_up
        self._capacity = capacity
        self._grace = grace
        self._linger = linger
        # Taken directly: Ctrl-C can come between a condition's taking it and the `with` block.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._items: list[Item] = []
        self._finished = self._awaited = 0  # counts of items, from the first
        self._refused = 0  # the oldest items, while `give_up` has them
        self._worker: object = None  # A thread whose start was interrupted is not it, and ends.
        self._closed = False
        _every_outbox.add(self)

    def __len__(self) -> int:
        return len(self._items)

    def holds(self, is_wanted: Callable[[Item], bool]) -> bool:
        with self._lock:
            return any(map(is_wanted, reversed(self._items)))

    @property
    def closed(self) -> bool:
        return self._closed

    def put(self, item: Item) -> bool:
        """False if there is no room."""
        forks.refuse_if_inherited()
        with self._lock:
            if self._closed:
                raise UsageError(CLOSED)
            if len(self._items) >= self._capacity:
                return False
            if self._worker is None:
                forks.note_connection()
                worker = object()
                threading.Thread(
                    target=self._work, args=[worker], name="betabucket", daemon=True
                ).start()
                self._worker = worker
            if not self._items:
                self._changed.notify_all()
            self._items.append(item)
        return True

    def flush(self, timeout: float) -> bool:
        """Wait for the items that are here now. False if time ran out."""
        is_done = self.hurry()
        with self._lock:
            return self._changed.wait_for(is_done, timeout)

    def hurry(self) -> Callable[[], bool]:
        """Send the present items without lingering. Returns a test of whether they have gone."""
        forks.refuse_if_inherited()
        with self._lock:
            goal = self._awaited = self._finished + len(self._items)
            self._changed.notify_all()
        return lambda: self._finished >= goal

    def close(self, *, waited: float = 0) -> None:
        """`waited` seconds of the grace have passed already."""
        if forks.inherited:  # the items are the parent's to send
            return
        with self._lock:
            self._closed = True
            self.flush(self._grace - waited)
            unsent = self._items[self._refused :]
            self._finish(len(self._items))
        if unsent:
            self._give_up(unsent, UnavailableError("the server did not answer before closing"))

    def _work(self, worker: object) -> None:
        while items := self._oldest(worker):
            try:
                self._send(items)
            except UnavailableError:
                continue
            except Exception as error:
                with self._lock:
                    # `close` may have given them up already, or may come while we do.
                    self._refused = refused = min(len(items), len(self._items))
                if refused:
                    self._give_up(items, error)
            self._finish(len(items))

    def _oldest(self, worker: object) -> list[Item]:
        with self._lock:
            if self._worker is not worker:
                return []
            self._changed.wait_for(lambda: self._items or self._closed, _IDLE_SECONDS)
            if not self._items:
                self._worker = None
            elif self._linger and len(self._items) < _MOST_AT_ONCE:
                self._changed.wait_for(lambda: self._awaited > self._finished, self._linger)
            return self._items[:_MOST_AT_ONCE]

    def _finish(self, count: int) -> None:
        with self._lock:
            count = min(count, len(self._items))
            del self._items[:count]
            self._finished += count
            self._refused = 0
            self._changed.notify_all()


def close_all(outboxes: Iterable[Outbox[Any]]) -> None:
    """They all send at once, so time spent waiting for one counts against the grace of each."""
    began = time.monotonic()
    for outbox in list(outboxes):
        outbox.close(waited=time.monotonic() - began)


@atexit.register
def close_every_outbox() -> None:
    close_all(_every_outbox)
