"""The end of a fold, put off until the reply has gone, so that it runs while that is being read."""

import threading
from contextlib import suppress

from betabucket_server.model.pausing import Work


class Arrears:
    """Whoever is about to read the state, or to fold another event, settles them first."""

    def __init__(self) -> None:
        self.work: Work | None = None  # It stays here until it is done.
        self._lock = threading.Lock()

    def put_off(self, work: Work) -> None:
        self.work = work
        if after_reply.owed is not None:
            after_reply.owed.append(self)

    def settle(self) -> None:
        with self._lock:
            if self.work is not None:
                try:
                    self.work()
                finally:
                    self.work = None


class _AfterReply(threading.local):
    """A thread that answers calls sets `owed` to a list. On any other, nothing is put off."""

    owed: list[Arrears] | None = None

    def settle(self) -> None:
        while self.owed:
            with suppress(Exception):  # The fold has logged it, and stopped its bandit.
                self.owed.pop().settle()


after_reply = _AfterReply()
