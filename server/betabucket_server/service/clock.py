"""Time that never runs backwards."""

import threading
from collections.abc import Callable

# Slow enough to let the wall clock catch up, and fast enough that windows still close on time.
_SPEED_WHILE_AHEAD = 0.98


class SteadyClock:
    """Follows the wall clock, and carries on from where it was when that steps back."""

    def __init__(self, wall: Callable[[], float]) -> None:
        self._wall = wall
        self._lock = threading.Lock()
        self._last_wall = self._last = wall()

    def now(self, at_least: float) -> float:
        """Return the time in whole milliseconds, which is what an id can carry."""
        with self._lock:
            wall = self._wall()
            elapsed = max(wall - self._last_wall, 0)
            self._last = max(wall, at_least, self._last + _SPEED_WHILE_AHEAD * elapsed)
            self._last_wall = wall
            return round(self._last * 1000) / 1000
