"""Keeps decisions that are fetched ahead from taking an arm past `graduate_after`.

They cannot reserve exposures, since most may never be served. Instead they are given out only
while all that callers may have in stock is a small part of what each of its arms has left.
"""

import heapq
from itertools import count

import numpy as np

from betabucket_server.model.arrays.types import Int32s, Ints, grown
from betabucket_server.model.format.decisions import NONE

SHARE_OF_ROOM = 0.25
LAST_EXPOSURES = 100  # of each arm, which only ordinary selects get


class StockedExposures:
    def __init__(self) -> None:
        self._by_arm = np.zeros(0, np.int64)
        # A heap of each batch's expiry, a tie-breaker, its arms and their numbers of decisions.
        self._batches: list[tuple[float, int, Int32s, Ints]] = []
        self._numbers = count()

    def admit(self, picked: Int32s, room: Ints, now: float, until: float) -> bool:
        """Take a batch's arms into stock if there is room, which is each arm's exposures left."""
        while self._batches and self._batches[0][0] < now:
            *_, arms, counts = heapq.heappop(self._batches)
            self._by_arm[arms] -= counts
        if len(self._by_arm) < len(room):
            self._by_arm = grown(self._by_arm, len(room))
        arms, counts = np.unique(picked[picked != NONE], return_counts=True)
        if (self._by_arm[arms] + counts > SHARE_OF_ROOM * (room[arms] - LAST_EXPOSURES)).any():
            return False
        self._by_arm[arms] += counts
        heapq.heappush(self._batches, (until, next(self._numbers), arms, counts))
        return True
