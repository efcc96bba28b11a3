"""Where events get their time. The fold never undoes what time did, so the wall clock is checked.

A timer, which nobody sets, says how much time has really passed. The wall clock's *offset* is its
reading less the timer's, and stays the same until someone steps that clock.
"""

import logging
import math
import threading
import time
from collections.abc import Callable

from betabucket_server.model.settings import DAY, Settings

log = logging.getLogger(__name__)

PROBATION = 600.0  # seconds for which a step must last before it is followed
_JITTER = 1.0  # a change of offset that is followed at once
# Slow enough to let the wall clock catch up, and fast enough that windows still close on time.
_SPEED_WHILE_AHEAD = 0.98
_NO_OFFSETS = math.inf, -math.inf


class Clock:
    """Believes every reading, as a test or a simulation wants of a clock that it moves itself."""

    step = 0.0  # how far the wall clock is ahead of the time that is believed

    def __init__(self, wall: Callable[[], float]) -> None:
        self._wall = wall

    def read(self) -> tuple[float, float]:
        """Return the time, and the timer's reading."""
        now = self._wall()
        return now, now

    def resume(self, last_written: Callable[[], float], harmless: float, alone: bool) -> None:
        """Go on from the journals' latest time, having checked any gap over `harmless` seconds."""


class CheckedClock(Clock):
    """Goes by the timer when the wall clock steps, either way, until that step has lasted."""

    def __init__(
        self,
        wall: Callable[[], float],
        timer: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        super().__init__(wall)
        self._timer, self._sleep = timer, sleep
        self._lock = threading.Lock()
        self._stepped_at = timer()
        self._offset = wall() - self._stepped_at
        # After a start that disagreed with the journals, the offsets that would agree with them.
        self._expected = _NO_OFFSETS

    def read(self) -> tuple[float, float]:
        with self._lock:
            timer = self._timer()
            offset = self._wall() - timer
            step = offset - self._offset
            if self._expected[0] <= offset <= self._expected[1]:
                self._expected, step = _NO_OFFSETS, 0.0
            elif abs(step) <= _JITTER:
                step = 0.0
            elif abs(step - self.step) > _JITTER:
                self._stepped_at = timer
            elif timer - self._stepped_at >= PROBATION:
                log.warning("following the clock, which has moved by %+.0f seconds", step)
                step = 0.0
            self._offset, self.step = self._offset if step else offset, step
            return timer + self._offset, timer

    def resume(self, last_written: Callable[[], float], harmless: float, alone: bool) -> None:
        """No timer ran while the server was off, so only waiting tells a long gap from a jump.

        It cannot serve meanwhile: if the gap is real, ids of the old time would be born expired.
        """
        written, timer, first_offset = last_written(), self._timer(), self._offset
        self._offset, self.step = self._wall() - timer, 0.0
        if abs(gap := timer + self._offset - written) <= harmless:
            return
        log.info("checking the clock, which is %+.0f seconds from the last write", gap)
        self._go_on_from(written, harmless)
        if alone:  # With no replica to listen for, the time spent loading counts as waiting.
            self.step = first_offset - self._offset
        while not self._has_settled():
            self._sleep(0.1)
        if self.step > 0 and (latest := last_written()) > written:
            # Another replica is running, and so has a timer to judge the wall clock by.
            self._go_on_from(latest, harmless)
        else:
            self._offset, self.step = self._offset + self.step, 0.0

    def _go_on_from(self, written: float, harmless: float) -> None:
        self._offset = written - self._timer()
        self._expected = self._offset - harmless, self._offset + harmless

    def _has_settled(self) -> bool:
        _, timer = self.read()
        return not self.step or timer - self._stepped_at >= min(5 + abs(self.step) / DAY, 30)


def harmless_leap(settings: Settings) -> float:
    """How far a bandit's time may leap unchecked at a start: at most an hour."""
    durations = (
        DAY,
        settings.update_horizon,
        settings.attribution_window,
        settings.half_life,
        settings.max_arm_age,
        settings.forget_after,
        settings.sticky_for,
    )
    return max(min(filter(None, durations)) / 24, 60)


class SteadyClock:
    """One bandit's time. It never runs backwards, even where the server's clock does."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._last, self._last_timer = -math.inf, math.inf

    def now(self, at_least: float) -> float:
        """Return the time in whole milliseconds, which is what an id can carry."""
        with self._lock:
            now, timer = self._clock.read()
            elapsed = max(timer - self._last_timer, 0)
            self._last = max(now, at_least, self._last + _SPEED_WHILE_AHEAD * elapsed)
            self._last_timer = timer
            return round(self._last * 1000) / 1000
