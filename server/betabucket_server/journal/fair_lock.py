"""A lock that is granted in the order it was asked for."""

import threading
from collections import deque


class FairLock:
    """Unlike with `threading.Lock`, a thread that takes it in a loop cannot starve the others."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._held = False
        self._queue: deque[threading.Lock] = deque()

    def __enter__(self) -> None:
        with self._guard:
            if not self._held:
                self._held = True
                return
            turn = threading.Lock()
            turn.acquire()
            self._queue.append(turn)
        turn.acquire()

    def __exit__(self, *_: object) -> None:
        with self._guard:
            if self._queue:
                self._queue.popleft().release()  # It stays held, now by that waiter.
            else:
                self._held = False
