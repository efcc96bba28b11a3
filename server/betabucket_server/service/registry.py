"""The bandits of one server: it finds, loads and deletes them."""

import logging
import re
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from betabucket_server.journal.contract import (
    Corrupt,
    Deleted,
    Store,
    StoreError,
    StoreUnavailable,
    TooNew,
)
from betabucket_server.model.errors import Invalid, NotFound, quoted
from betabucket_server.service.decision_log.log import DecisionLog
from betabucket_server.service.journaling.clock import CheckedClock, Clock, harmless_leap
from betabucket_server.service.live import LiveBandit
from betabucket_server.service.naming.storing import Namer
from betabucket_server.service.refitting import Refitter

log = logging.getLogger(__name__)

SECONDS_LEFT_ALONE = 5.0  # a bandit that could not be read, before it is read again
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,127}")


class Registry:
    def __init__(
        self,
        store: Store,
        seed: int | None = None,
        context_samples: bool = True,
        clock: Clock | None = None,
        decision_log: DecisionLog | None = None,
    ) -> None:
        """With a seed, the same calls in the same order get the same draws."""
        self.store, self.decision_log = store, decision_log
        self.clock = clock or (Clock if store.clock_is_given else CheckedClock)(store.now)
        self.refitter, self.namer = Refitter(), Namer()
        self._seed, self._context_samples = seed, context_samples
        self._bandits: dict[str, LiveBandit] = {}
        self._unreadable: dict[str, tuple[float, Corrupt | TooNew]] = {}  # when last, and why
        self._opening = threading.Lock()

    def load_all(self) -> None:
        """An unreadable bandit refuses its own calls. It stops the start only if none is sound."""
        for name in self.store.names():
            with suppress(Corrupt, TooNew):
                self._open(name)
        if self._unreadable and not self._bandits:
            raise next(error for _, error in self._unreadable.values())

    def resume_clock(self) -> None:
        """Check the time against the journals, after loading them and before any write."""
        if not (bandits := self.loaded()):
            return

        def last_written() -> float:
            for live in bandits:
                if live.shared:
                    with suppress(StoreError):
                        live.catch_up()
            return max(live.last_written_at for live in bandits)

        harmless = min(harmless_leap(live.settings) for live in bandits)
        self.clock.resume(last_written, harmless, alone=not bandits[0].shared)

    def loaded(self) -> list[LiveBandit]:
        """The bandits that are being served."""
        return [live for live in self.in_memory() if live.stopped is None]

    def in_memory(self) -> list[LiveBandit]:
        return list(self._bandits.values())

    def stopped(self) -> list[str]:
        """The bandits that are in the store, and are not served because they cannot be read."""
        stopped = [live.name for live in self.in_memory() if live.stopped]
        return sorted({*self._unreadable, *stopped})

    def lost(self) -> list[str]:
        """The bandits of which memory holds what the store has lost."""
        return sorted(live.name for live in self.loaded() if live.lost)

    def names(self) -> list[str]:
        try:
            return sorted({*self.store.names(), *self.lost()})
        except StoreUnavailable:
            return sorted({*self._bandits, *self._unreadable})

    def get(self, name: str) -> LiveBandit:
        live = self._bandits.get(name)
        if live is None or live.deleted or live.stopped:
            return self.get_fresh(name)
        return live

    def get_fresh(self, name: str) -> LiveBandit:
        if (live := self.fresh(name)) is None:
            raise no_such_bandit(name)
        return live

    def fresh(self, name: str) -> LiveBandit | None:
        """Return the bandit that has this name in the store now, with all its writes."""
        return self._current(name, LiveBandit.refresh)

    def follow(self, name: str) -> None:
        """Take in what another process did under this name."""
        self._current(name, LiveBandit.catch_up)

    def _current(self, name: str, update: Callable[[LiveBandit], None]) -> LiveBandit | None:
        if (live := self._bandits.get(name)) is not None:
            try:
                update(live)
                return live
            except Deleted:
                self._drop(live)
                _erase_log(live, successor := self._open(name))
                return successor
            except Exception:
                if live.stopped is None:
                    raise
        return self._open(checked_name(name))

    def _open(self, name: str) -> LiveBandit | None:
        with self._opening:
            failed_at, failure = self._unreadable.get(name, (0, None))
            if failure and time.monotonic() < failed_at + SECONDS_LEFT_ALONE:
                raise failure.with_traceback(None)
            try:
                if name not in self._bandits or self._bandits[name].stopped:
                    self._load(name)
            except (Corrupt, TooNew) as error:
                log.error("bandit %s cannot be served: %s", name, error, exc_info=error.__cause__)
                self._unreadable[name] = time.monotonic(), error
                raise
            self._unreadable.pop(name, None)
            return self._bandits.get(name)

    def _load(self, name: str) -> None:
        random, changed = self.random(name, "draws"), self.refitter.note_change
        try:
            if (journal := self.store.open(name)) is None:
                self._bandits.pop(name, None)
            else:
                self._bandits[name] = LiveBandit(
                    name,
                    journal,
                    self.clock,
                    random,
                    changed,
                    self._context_samples,
                    self.decision_log,
                )
        except Deleted:
            self._load(name)  # It may have been made anew.

    def random(self, name: str, purpose: str) -> np.random.Generator:
        stream = zlib.crc32(f"{purpose} {name}".encode())
        return np.random.default_rng(None if self._seed is None else [self._seed, stream])

    def _drop(self, live: LiveBandit) -> None:
        with self._opening:
            if self._bandits.get(live.name) is live:
                del self._bandits[live.name]

    def delete(self, name: str) -> None:
        live = self._bandits.get(name)
        try:
            existed = self.store.delete(checked_name(name))
        except StoreUnavailable:
            if live is not None:
                live.store_down = True  # It may be gone all the same, which a tick will find out.
            raise
        self._unreadable.pop(name, None)
        if live is not None:
            self._drop(live)
            _erase_log(live)
        self.follow(name)  # in case it was opened meanwhile
        if not (existed or (live and live.lost)):
            raise no_such_bandit(name)


def _erase_log(deleted: LiveBandit, successor: LiveBandit | None = None) -> None:
    """Erase a deleted bandit's log, unless it is a backup of itself that has taken its place."""
    restored = successor is not None and np.array_equal(successor.secret, deleted.secret)
    if deleted.log is not None and not restored:
        deleted.log.erase()


def no_such_bandit(name: str) -> NotFound:
    return NotFound("bandit", f"there is none named {quoted(name)}; create it first")


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        text = "use up to 128 ASCII letters, digits and _ . -, starting with a letter or digit"
        raise Invalid("bandit", f"{quoted(name)} is not a bandit's name; {text}")
    return name
