"""When each round is due. Times are on the monotonic clock, which processes share."""

import itertools
import math
import time
from collections.abc import Iterator

from betabucket_cli.load.plan import Plan

# How long after the end a round that fell due before it may still be sent.
_SECONDS_TO_CATCH_UP = 1.0
_GROUPS_OF_UNSENT = 1000  # there may be millions of them, so they are timed in groups


class Schedule:
    """In a closed loop, a round is due whenever a caller is free.

    In an open loop, rounds are due at even intervals, whatever became of the earlier ones. Of the
    whole run's rounds, this process has every `plan.processes`-th, from its own number on.
    """

    def __init__(self, plan: Plan, start: float, process: int) -> None:
        self.start, self.end = start, start + plan.duration
        self._plan = plan
        self._rounds = itertools.count(process, plan.processes)

    def claim(self) -> float | None:
        """The time that the next round is due, or None when the run is over."""
        now, rate = time.monotonic(), self._plan.rate
        if now > self.end + _SECONDS_TO_CATCH_UP:
            return None
        offset = max(now - self.start, 0) if rate is None else next(self._rounds) / rate
        return self.start + offset if offset < self._plan.duration else None

    def unsent(self, now: float) -> Iterator[tuple[float, int]]:
        """The rounds that fell due and were never claimed, as (how overdue, how many)."""
        if (rate := self._plan.rate) is None:
            return
        due_so_far = math.ceil(min(now - self.start, self._plan.duration) * rate)
        rounds = range(next(self._rounds), due_so_far, self._plan.processes)
        size = len(rounds) // _GROUPS_OF_UNSENT + 1
        for first in range(0, len(rounds), size):
            group = rounds[first : first + size]
            yield now - self.start - group[len(group) // 2] / rate, len(group)
