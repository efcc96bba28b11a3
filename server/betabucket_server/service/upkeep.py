"""The work that no request waits for: closing windows, snapshots, following replicas, refitting."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from betabucket_server.journal.contract import Deleted, Diverged, StoreUnavailable
from betabucket_server.service.live import LiveBandit
from betabucket_server.service.refitting import RefitQueue
from betabucket_server.service.registry import SECONDS_LEFT_ALONE, Registry

log = logging.getLogger(__name__)

TICK_INTERVAL = 0.1
SNAPSHOT_INTERVAL = 0.25
NAMING_INTERVAL = 1.0
# The journals of all bandits together are kept to about this size, which bounds restart time and
# disk use. A larger bandit may have a journal its own size, of a bounded number of entries.
BACKLOG_BYTES = 48 * 2**20
BACKLOG_ENTRIES = 20_000
# After a snapshot that failed, or served only to erase, rest this many times as long as it took.
_REST = 9


class Upkeep:
    """Each chore has a thread, so that a long snapshot does not hold a window open."""

    def __init__(self, registry: Registry, backlog_bytes: int = BACKLOG_BYTES) -> None:
        self._registry, self._backlog_bytes = registry, backlog_bytes
        self._stopping = threading.Event()
        self._behind: set[str] = set()
        self._left_alone: dict[str, float] = {}  # until when, after an unforeseen error
        self._rest_until = 0.0
        self.store_reachable = True
        self.caught_up_at = time.monotonic()  # when no other replica's write was left to fold
        chores = [self._tick, self._save_snapshots, self._follow, self._name]
        chores += map(_refitting, registry.refitter.queues)
        self._threads = [
            threading.Thread(target=self._repeat, args=[chore], name=chore.__name__, daemon=True)
            for chore in chores
        ]

    def start(self) -> None:
        self._registry.refitter.refit_waiting()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for queue in self._registry.refitter.queues:
            queue.wanted.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        self._tick()
        self._name()
        self._rest_until = 0.0
        self._save_snapshots()

    def settle(self) -> None:
        """Do now all that is due, as at start-up or after a test has moved the clock."""
        for live in self._registry.loaded() if self.store_reachable else ():
            # More may fall due meanwhile, and among many bandits some always does.
            started = live.now()
            with self._apart(live.name):
                while self._tended(live.name) and live.tick_if_due(by=started):
                    pass
        self._name()
        self._registry.refitter.refit_waiting()

    def _repeat(self, chore: Callable[[], float]) -> None:
        rest = 0.0
        while not self._stopping.wait(rest):
            try:
                rest = chore()
            except Exception:
                log.exception("%s failed", chore.__name__)
                rest = 1.0

    @contextmanager
    def _apart(self, name: str) -> Iterator[None]:
        """Keep one bandit's trouble from stopping the chore for the others."""
        try:
            yield
        except (StoreUnavailable, Deleted, Diverged):
            self._behind.add(name)
        except Exception:
            if name not in self._registry.stopped():  # The registry logs those.
                log.exception("upkeep of bandit %s failed", name)
            self._left_alone[name] = time.monotonic() + SECONDS_LEFT_ALONE
            self._behind.add(name)

    def _tended(self, name: str) -> bool:
        return self._left_alone.get(name, 0) < time.monotonic()

    def _tick(self) -> float:
        busy = False
        self._registry.clock.read()  # Even with no calls, it must see whether a step lasts.
        for live in self._registry.loaded() if self.store_reachable else ():
            if live.may_be_due() and self._tended(live.name):
                with self._apart(live.name):
                    busy |= live.tick_if_due()
        return 0 if busy else TICK_INTERVAL

    def _save_snapshots(self) -> float:
        bandits = sorted(self._registry.loaded(), key=lambda live: -live.backlog)
        total = sum(live.backlog for live in bandits)
        erased_for = failed_for = 0.0
        for live in bandits:
            too_long = total > self._backlog_bytes and _worth_saving(live)
            erasing = live.holds_erased_names and time.monotonic() >= self._rest_until
            if (too_long or erasing) and not live.lost and self._tended(live.name):
                total -= live.backlog
                started, saved = time.monotonic(), False
                with self._apart(live.name):
                    if not live.notice_snapshot() or live.holds_erased_names:
                        live.save_snapshot()
                    saved = True
                rest = _REST * (time.monotonic() - started)
                if not saved:
                    failed_for = max(failed_for, rest)
                elif not too_long:
                    erased_for += rest
        if erased_for:
            self._rest_until = time.monotonic() + erased_for
        return SNAPSHOT_INTERVAL + failed_for

    def _follow(self) -> float:
        try:
            self._behind |= self._registry.store.changes(TICK_INTERVAL)
            self.store_reachable = True
        except StoreUnavailable:
            self.store_reachable = False
            return TICK_INTERVAL
        for name in filter(self._tended, list(self._behind)):
            self._behind.discard(name)
            with self._apart(name):
                self._registry.follow(name)
        if not self._behind:
            self.caught_up_at = time.monotonic()
        return 0

    def _name(self) -> float:
        started = time.thread_time()
        for live in self._registry.loaded() if self.store_reachable else ():
            if self._tended(live.name):
                with self._apart(live.name):
                    self._registry.namer.name_common_values(live)
        return NAMING_INTERVAL + _REST * (time.thread_time() - started)


def _refitting(queue: RefitQueue) -> Callable[[], float]:
    def refit() -> float:
        queue.wanted.wait(timeout=1)
        return queue.refit_waiting()

    return refit


def _worth_saving(live: LiveBandit) -> bool:
    progress = live.progress
    return progress.backlog > progress.snapshot_bytes or progress.backlog_entries > BACKLOG_ENTRIES
