"""Keeps the shelves filled, from a thread that lasts as long as there is demand.

Every period, which is half of a decision's life, each shelf gets a new lot in place of its old one.
A shelf that runs low gets one sooner.

Under the cap, the lots keep to it only if they are served in the mix in which they were fetched.
Once they are clearly not, the old demand is forgotten and all are replaced.
"""

import logging
import math
import threading
from collections import defaultdict
from time import monotonic, sleep

from betabucket._operations.handle import Handle
from betabucket._prefetching.cap import Cap
from betabucket._prefetching.fetching import fetch
from betabucket._prefetching.orders import Choice, ContextKey, Order, names_in
from betabucket._prefetching.served import ServedDecisions
from betabucket._prefetching.shelf import NO_LOT, Shelf, lot_of
from betabucket._prefetching.shifts import Shifts
from betabucket.errors import BetabucketError, InvalidRequestError, UsageError
from betabucket.v1 import bandit_service_pb2 as api

# These bound the memory of the orders themselves: 10,000 of them, or fewer with long lists.
_MOST_NAMES = 100_000
_NAMES_PER_SHELF = 9
_SHARE_LEFT_UNMIXED = 0.02  # of the requests. So few are not worth replacing every lot for.
_SHORTEST_PERIOD = 0.005  # seconds
_LONGEST_PAUSE = 1.0  # after a failure or a refusal

_log = logging.getLogger("betabucket")


class Refiller:
    def __init__(
        self,
        bandit: Handle,
        served: ServedDecisions,
        max_age: float,
        capacity: int,
        probabilities: bool,
    ) -> None:
        self.probabilities = probabilities
        self.shelves: dict[Order, Shelf] = {}
        self.cap = Cap()
        self.units_matter = True  # until the server says otherwise
        self.wake = threading.Event()
        self._bandit, self._served, self._capacity = bandit, served, capacity
        self._max_age = self._lifetime = max_age  # as asked for, and as the server allows
        self._lock = threading.RLock()  # for adding and removing shelves, and for `_running`
        self._running = False
        self._names = 0
        self._shifts = Shifts()
        self._heard_at = -math.inf
        self._failing = False

    @property
    def terms_are_current(self) -> bool:
        return monotonic() < self._heard_at + self._lifetime

    def note_miss(self, order: Order) -> None:
        """For an order that the server has just accepted, so that it cannot spoil a batch."""
        with self._lock:
            if (shelf := self.shelves.get(order)) is None:
                if self._names + _weight(order) > _MOST_NAMES:
                    return
                self._names += _weight(order)
                shelf = self.shelves[order] = Shelf(monotonic())
            shelf.asked += 1
            if shelf.is_wanted:
                self.wake.set()
            if not self._running:
                threading.Thread(target=self._work, name="betabucket", daemon=True).start()
                self._running = True

    @property
    def _period(self) -> float:
        return max(self._lifetime / 2, _SHORTEST_PERIOD)

    def _work(self) -> None:
        renewed_at = monotonic()
        while self._has_work():
            self.wake.wait(renewed_at + self._period - monotonic())
            self.wake.clear()
            began = monotonic()
            is_due = began >= renewed_at + self._period
            if everything := self._forget_shifted_demand() or is_due or self._must_mix():
                renewed_at = began
            if not self._served.closed and not self._refill(everything):
                sleep(min(self._period, _LONGEST_PAUSE))
            else:  # Let other shelves run low too, and leave the process half of its time.
                sleep(min(monotonic() - began, self._period / 4))

    def _must_mix(self) -> bool:
        """Under the cap, contexts that are fetched without the rest get less of their best arms."""
        shelves = self.shelves.copy().values()
        low = sum(shelf.asked for shelf in shelves if shelf.is_wanted and shelf.is_low)
        return self.cap.share < 1 and low > _SHARE_LEFT_UNMIXED * sum(s.asked for s in shelves)

    def _forget_shifted_demand(self) -> bool:
        """The cap refuses now and then by chance, and then the demand is still worth knowing."""
        has_refused, self.cap.has_refused = self.cap.has_refused, False
        shelves = self.shelves.copy().values()
        if not (has_refused and self._shifts.has_shifted(shelves)):
            return False
        for shelf in shelves:
            shelf.demand = 0.0
        return True

    def _has_work(self) -> bool:
        """Remove the shelves that nobody wants, and say whether any is left."""
        oldest = monotonic() - self._lifetime
        with self._lock:
            for order, shelf in list(self.shelves.items()):
                if self._served.closed or not (shelf.is_wanted or shelf.since > oldest):
                    self._remove(order)
            self._running = bool(self.shelves)
            return self._running

    def _remove(self, order: Order) -> None:
        with self._lock:
            del self.shelves[order]
            self._names -= _weight(order)

    def _refill(self, everything: bool) -> bool:
        """False if the server failed or declined."""
        self.cap.forget_paid_debts()
        for choice, sizes in self._sizes(everything).items():
            try:
                if not self._fetch(choice, sizes):
                    return False
            except BetabucketError as error:
                if not (self._failing or isinstance(error, UsageError)):
                    _log.warning("cannot prefetch from %s for now: %s", self._bandit.name, error)
                self._failing = True
                if not isinstance(error, InvalidRequestError):
                    return False
                for key in sizes:  # Those that are still valid come back with their next misses.
                    self._remove((key, choice))
        return True

    def _sizes(self, everything: bool) -> dict[Choice, dict[ContextKey, int]]:
        """How many decisions to fetch for each order that is due, within the capacity."""
        shelves, now = self.shelves.copy(), monotonic()
        due = {
            order: shelf
            for order, shelf in shelves.items()
            if shelf.is_wanted and (everything or shelf.is_low)
        }
        for shelf in due.values():
            shelf.judge_demand(now, self._period)
        held = sum(len(shelf.lot.decisions) for order, shelf in shelves.items() if order not in due)
        scale = min(
            1,
            self._capacity / max(sum(shelf.size for shelf in shelves.values()), 1),
            (self._capacity - held) / max(sum(shelf.size for shelf in due.values()), 1),
        )
        sizes: dict[Choice, dict[ContextKey, int]] = defaultdict(dict)
        for (key, choice), shelf in due.items():
            if shelf.is_wanted and (size := int(scale * shelf.size)) > 0:
                sizes[choice][key] = size
            else:
                shelf.lot = NO_LOT
        return sizes

    def _fetch(self, choice: Choice, sizes: dict[ContextKey, int]) -> bool:
        asked_at = monotonic()
        fetching = fetch(self._bandit, sizes, choice, self._max_age, self.probabilities)
        replies, by_context = self._bandit.session.background_driver.run(fetching)
        self._note_terms(replies)
        if not any(by_context):
            for shelf in self.shelves.copy().values():
                shelf.lot = NO_LOT
            self._served.hurry()  # Ordinary selects must see what is left of each arm's exposures.
            return False
        for key, decisions in zip(sizes, by_context, strict=True):
            self.shelves[key, choice].lot = lot_of(decisions, asked_at + self._lifetime)
        return True

    def _note_terms(self, replies: list[api.PrefetchResponse]) -> None:
        self._lifetime = min(reply.max_age for reply in replies)
        self.cap.share = min(reply.max_arm_share for reply in replies)
        self.units_matter = any(reply.units_matter for reply in replies)
        if any(reply.rewards_wait for reply in replies):
            self._served.go_before_rewards()
        self._heard_at, self._failing = monotonic(), False


def _weight(order: Order) -> int:
    return _NAMES_PER_SHELF + names_in(order)
