"""The end of a fold, put off until the reply has gone, so that it runs while that is being read."""

import threading
from contextlib import suppress

from betabucket_server.journal.contract import Diverged
from betabucket_server.model.pausing import Work


class Arrears:
    """Whoever is about to read the state, or to fold another event, settles them first."""

    def __init__(self) -> None:
        self._work: Work | None = None  # It stays here until it is done.
        self._failure: Exception | None = None
        self._lock = threading.Lock()

    def put_off(self, work: Work) -> None:
        """If `work` fails, it must log that and have the bandit loaded again from its journal."""
        self._work = work
        if after_reply.owed is not None:
            after_reply.owed.append(self)

    def settle(self) -> None:
        """Once work has failed the state lacks an acknowledged write, so all are told to retry."""
        if self._work is None:
            return
        with self._lock:
            if self._work is not None and self._failure is None:
                try:
                    self._work()
                    self._work = None
                except Exception as error:
                    self._failure = error
        if self._failure is not None:
            raise Diverged("the bandit must be loaded again; retry") from self._failure


class _AfterReply(threading.local):
    """A thread that answers calls sets `owed` to a list. On any other, nothing is put off."""

    owed: list[Arrears] | None = None

    def settle(self) -> None:
        while self.owed:
            with suppress(Diverged):
                self.owed.pop().settle()


after_reply = _AfterReply()
