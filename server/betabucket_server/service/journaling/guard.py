"""The one way to a bandit's state: through its lock."""

import time
from collections.abc import Callable

from betabucket_server.journal.fair_lock import FairLock
from betabucket_server.model.choosing.selector import Selector
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.checkpoints import checkpoint
from betabucket_server.service.journaling.arrears import Arrears

_TURN = 0.005  # seconds


class Guard:
    """`with guard as (bandit, selector):` holds the lock. Never hold it across I/O."""

    def __init__(self) -> None:
        self._lock = FairLock()
        self.arrears = Arrears()

    def __enter__(self) -> tuple[Bandit, Selector]:
        self.arrears.settle()
        self._lock.__enter__()
        return self._held

    def __exit__(self, *_: object) -> None:
        self._lock.__exit__()

    def for_fold(self) -> FairLock:
        """The lock alone, since the work may be the arrears themselves."""
        return self._lock

    def pause(self) -> None:
        """Let those who wait for the lock have their turn. For its holder to call."""
        self._lock.__exit__()
        self._lock.__enter__()

    def pause_call(self) -> None:
        """As `pause`, in work that serves one call and stores nothing. It may raise to stop it."""
        checkpoint()
        self.pause()

    def pauses(self) -> Callable[[], None]:
        """Return a `pause` that is cheap to call often: it acts only after a turn has passed."""
        turn_ends = time.monotonic() + _TURN

        def pause_if_due() -> None:
            nonlocal turn_ends
            if time.monotonic() >= turn_ends:
                self.pause()
                turn_ends = time.monotonic() + _TURN

        return pause_if_due

    def replace(self, selector: Selector) -> None:
        """Guard another state from now on."""
        with self._lock:
            self._held = selector.bandit, selector
