"""Keeps learned priors current, off the request path."""

import threading
import time
from bisect import bisect
from weakref import WeakKeyDictionary

from betabucket_server.model.buckets import Features
from betabucket_server.service.live import LiveBandit

# Rest this many times as long as a fit took, so that fitting takes a bounded share of a core.
_REST = 9
# Decay changes the evidence with no event, so a fit also goes stale after this many half-lives.
_SHELF_LIFE = 0.1
_QUEUE_CELLS = 30_000, 1_000_000  # the sizes that part one queue from the next


def refit(live: LiveBandit) -> None:
    if isinstance(live.buckets, Features):  # The fold itself keeps that estimator current.
        return
    with live.state as (bandit, _):
        priors, age = bandit.priors, bandit.revisions.age(live.now())
    with live.fitting:  # A bandit that changes size can be in two queues.
        priors.refit(age, live.state)


class Refitter:
    """Queues bandits by size, so that a long fit, and the rest after it, delay only the like."""

    def __init__(self) -> None:
        self.queues = [RefitQueue() for _ in range(len(_QUEUE_CELLS) + 1)]

    def note_change(self, live: LiveBandit) -> None:
        if live.settings.prior.learned:
            self.queues[bisect(_QUEUE_CELLS, live.cell_count)].add(live)

    def refit_waiting(self) -> None:
        for queue in self.queues:
            queue.refit_waiting()


class RefitQueue:
    """Refits the bandits that have changed, in the order in which they did."""

    def __init__(self) -> None:
        self._waiting: dict[LiveBandit, None] = {}
        self._stale_at: WeakKeyDictionary[LiveBandit, float] = WeakKeyDictionary()
        self._fitting = threading.Lock()
        self.wanted = threading.Event()

    def add(self, live: LiveBandit) -> None:
        if live not in self._waiting:
            self._waiting[live] = None
            self.wanted.set()

    def refit_waiting(self) -> float:
        """Refit each waiting bandit once, and return how long to rest."""
        with self._fitting:
            for live, stale_at in list(self._stale_at.items()):
                if stale_at <= live.now():
                    del self._stale_at[live]
                    if live.settings.prior.learned:
                        self.add(live)
            self.wanted.clear()
            started = time.thread_time()
            for live in list(self._waiting):
                del self._waiting[live]
                refit(live)
                if half_life := live.settings.half_life:
                    self._stale_at[live] = live.now() + _SHELF_LIFE * half_life
            return _REST * (time.thread_time() - started)
