"""The one way to a bandit's state: through its lock."""

from betabucket_server.journal.fair_lock import FairLock
from betabucket_server.model.choosing.selector import Selector
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.checkpoints import checkpoint


class Guard:
    """`with guard as (bandit, selector):` holds the lock. Never hold it across I/O."""

    def __init__(self) -> None:
        self._lock = FairLock()

    def __enter__(self) -> tuple[Bandit, Selector]:
        self._lock.__enter__()
        return self._held

    def __exit__(self, *_: object) -> None:
        self._lock.__exit__()

    def pause(self) -> None:
        """Let those who wait for the lock have their turn. For its holder to call."""
        self._lock.__exit__()
        self._lock.__enter__()

    def pause_call(self) -> None:
        """As `pause`, in work that serves one call and stores nothing. It may raise to stop it."""
        checkpoint()
        self.pause()

    def replace(self, selector: Selector) -> None:
        """Guard another state from now on."""
        with self._lock:
            self._held = selector.bandit, selector
