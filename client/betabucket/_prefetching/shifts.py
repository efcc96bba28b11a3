"""Tells a shift of demand between shelves from the luck of the draw."""

import math
from collections.abc import Collection

from betabucket._prefetching.shelf import Shelf

_SURPRISE = 2.0  # four standard deviations of the root of a Poisson count
_MOST_REQUESTS = 256  # Older ones would hide a shift.


class Shifts:
    def __init__(self) -> None:
        self._counted_from: dict[Shelf, int] = {}

    def has_shifted(self, shelves: Collection[Shelf]) -> bool:
        """Whether some shelf has lately had clearly more requests than its share of the demand."""
        totals = {shelf: shelf.judged + shelf.asked for shelf in shelves}
        lately = {
            shelf: max(total - self._counted_from.get(shelf, 0), 0)  # A race can lose a request.
            for shelf, total in totals.items()
        }
        requests, demand = sum(lately.values()), sum(shelf.demand for shelf in shelves)
        found = demand > 0 and any(
            math.sqrt(count) > math.sqrt(requests * shelf.demand / demand) + _SURPRISE
            for shelf, count in lately.items()
        )
        if found or requests > _MOST_REQUESTS:
            self._counted_from = totals
        return found
