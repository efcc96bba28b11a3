"""The decisions held for one order, and how many to fetch for it."""

import math
from typing import NamedTuple

from betabucket.decisions import Decision

_MOST_GROWTH = 4  # Two requests in a millisecond do not promise two thousand a second.
_REMEMBERED = 0.25  # the share of a demand that is still expected a period later
_LEAST_DEMAND = 0.2


class Lot(NamedTuple):
    """One fetch's decisions, the next one last. `list.pop` is atomic, so none is served twice."""

    decisions: list[Decision]
    expires: float  # on the monotonic clock
    low: int  # With so many left, it is time for the next lot.


NO_LOT = Lot([], -math.inf, 0)


def lot_of(decisions: list[Decision], expires: float) -> Lot:
    return Lot(decisions[::-1], expires, low=len(decisions) // 4)


class Shelf:
    """It needs no lock: a race can only miss a request, which changes the size of a lot."""

    __slots__ = ("asked", "demand", "judged", "lot", "since")

    def __init__(self, now: float) -> None:
        self.lot = NO_LOT
        self.asked, self.since = 0, now  # the requests since demand was last judged
        self.judged = 0  # the requests before that
        self.demand = 0.0  # the requests expected in a period

    @property
    def is_wanted(self) -> bool:
        """A context that has come only once may never come again."""
        return self.demand >= _LEAST_DEMAND or self.asked > 1

    @property
    def is_low(self) -> bool:
        """Half way to low counts, so that shelves are refilled together."""
        return self.asked > 0 and len(self.lot.decisions) <= 2 * self.lot.low

    def judge_demand(self, now: float, period: float) -> None:
        asked, self.asked = self.asked, 0
        self.judged += asked
        periods, self.since = (now - self.since) / period, now
        seen = asked / max(periods, 1 / _MOST_GROWTH)
        self.demand = max(seen, self.demand * _REMEMBERED**periods)

    @property
    def size(self) -> int:
        """Enough that Poisson arrivals seldom leave it low within a period."""
        return math.ceil(1.5 * self.demand + 3 * math.sqrt(self.demand))
