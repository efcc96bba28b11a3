"""A bandit tied to its journal: an event is appended, then folded, then answered."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from betabucket_server.journal.contract import (
    Diverged,
    Entry,
    Journal,
    StoreUnavailable,
)
from betabucket_server.journal.fair_lock import FairLock
from betabucket_server.journal.group_commit import GroupCommit
from betabucket_server.model import codec, events, snapshots
from betabucket_server.model.bandit import Bandit
from betabucket_server.model.errors import Refusal
from betabucket_server.model.selector import Selector
from betabucket_server.service.clock import SteadyClock

log = logging.getLogger(__name__)

ENTRY_OVERHEAD = 2500  # bytes: about what an entry costs, on disk and to replay, however small
_TICKS_BEFORE_A_READ = 4

# An event, its bytes, and the state whose numbers it uses, if it uses any.
Write = tuple[events.Event, bytes, Bandit | None]


def new_tag() -> int:
    return secrets.randbits(63) | 1


class LiveBandit:
    """`lock` guards `bandit` and `selector`, and is never held across I/O."""

    def __init__(
        self,
        name: str,
        journal: Journal,
        wall: Callable[[], float],
        random: np.random.Generator,
        changed: Callable[["LiveBandit"], None] = lambda _: None,
    ) -> None:
        self.name = name
        self.lock = FairLock()
        self.store_down = False
        self.decisions_served = self.decisions_over_cap = 0  # by this process
        self._journal, self._random, self._changed = journal, random, changed
        self._clock = SteadyClock(wall)
        self._folding = threading.Lock()  # Only its holder changes the stored state.
        self._saving = threading.Lock()
        self._writes = GroupCommit(self._append)
        self._due = -1, 0.0
        self._undelivered: set[str] = set()
        self._load()

    def now(self) -> float:
        return self._clock.now(self.bandit.now.time)

    def pause(self) -> None:
        """Let those who wait for the lock have their turn. For its holder to call."""
        self.lock.__exit__()
        self.lock.__enter__()

    def commit(self, event: events.Event, numbered_by: Bandit | None = None) -> Any:
        """Make an event durable, and return what folding it gave."""
        return self._writes.submit((event, codec.encode(event), numbered_by))

    def _append(self, writes: list[Write]) -> list[Any]:
        with self._folding:
            try:
                if self._stale:
                    self._load()
                if any(state is not None and state is not self.bandit for *_, state in writes):
                    raise StoreUnavailable("the bandit was reloaded during this call; retry")
                entries = self._journal.append(self._position, [each[1] for each in writes])
            except Diverged as error:
                self._reload(error)
                raise StoreUnavailable("this server had to reload the bandit; retry") from error
            except StoreUnavailable:
                self.store_down = True
                raise
            self.store_down = False
            self._replay(entries[: -len(writes)])
            own = zip(entries[-len(writes) :], writes, strict=True)
            return [self._fold(entry, event) for entry, (event, *_) in own]

    def _fold(self, entry: Entry, event: events.Event) -> Any:
        self._stale = True  # It stays so if the fold breaks off half done.
        with self.lock:
            outcome = self._apply(self.bandit, entry, event)
        self._stale = False
        self._changed(self)
        return outcome

    def _apply(self, bandit: Bandit, entry: Entry, event: events.Event) -> Any:
        self._position = entry.position
        self.backlog += len(entry.payload) + ENTRY_OVERHEAD
        self.backlog_entries += 1
        if isinstance(event, events.SegmentsForgotten):
            self._erased_at = entry.position.sequence
        try:
            return bandit.apply(event)
        except Refusal as refusal:
            return refusal

    def _replay(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._fold(entry, codec.decode_event(entry.payload))

    def _load(self) -> None:
        """Fold the snapshot and the journal into a new state, and only then serve from it."""
        self._stale = True
        self._position, parts = self._journal.load()
        bandit = snapshots.load(parts)
        self.snapshot_bytes = sum(map(len, parts.values()))
        self.backlog = self.backlog_entries = self._erased_at = 0
        self._saved_at = self._position.sequence
        while entries := self._journal.read(self._position):
            for entry in entries:
                self._apply(bandit, entry, codec.decode_event(entry.payload))
        with self.lock:
            self.bandit, self.selector = bandit, Selector(bandit, self._random)
        self._stale = False
        self._changed(self)

    def _reload(self, reason: Diverged) -> None:
        log.warning("reloading bandit %s: %s", self.name, reason)
        self._load()

    def catch_up(self) -> None:
        """Fold what other replicas have written."""
        with self._folding:
            try:
                if self._stale:
                    self._load()
                while entries := self._journal.read(self._position):
                    self._replay(entries)
            except Diverged as error:
                self._reload(error)

    def refresh(self) -> None:
        """Be as current as the store allows, for a reader who may just have written elsewhere."""
        if self.store_down:
            return
        with suppress(StoreUnavailable):
            self.catch_up()
            for _ in range(_TICKS_BEFORE_A_READ):
                if not self.tick_if_due():
                    break

    def withdraw_later(self, request_id: str) -> None:
        """Take back a request's exposures once the store can be written to again."""
        self._undelivered.add(request_id)
        self._due = -1, 0.0

    def may_be_due(self) -> bool:
        """A quick look, for a round of many bandits of which most are idle."""
        sequence, due_at = self._due
        return sequence != self._position.sequence or self.store_down or due_at <= self.now()

    def tick_if_due(self) -> bool:
        """Do a little of the work that time has brought. A tick also tries a store that is down."""
        sequence, due_at = self._due
        if sequence != self._position.sequence:
            with self.lock:
                due_at = min(self.bandit.next_change(), self.bandit.outcomes.next_expiry())
                self._due = self.bandit.now.sequence, due_at
        now = self.now()
        if undelivered := list(self._undelivered):
            self.commit(events.Withdrawn(now, {request_id: [] for request_id in undelivered}))
            self._undelivered.difference_update(undelivered)
        if due := due_at <= now or self.store_down:
            self.commit(events.Tick(now))
        return due

    @property
    def holds_erased_names(self) -> bool:
        """Whether the store still has segments that a caller asked to have erased."""
        return self._erased_at > self._saved_at

    def copy_state(self) -> tuple[int, dict[str, Any]]:
        """Return a sequence, and the whole state at it. Selects go on while it is copied."""
        with self._folding:
            if self._stale:
                self._load()
            return self._position.sequence, snapshots.capture(self.bandit)

    def save_snapshot(self) -> None:
        """Replace the journal so far with a snapshot. Selects go on while the state is copied."""
        with self._saving:
            since = self._journal.snapshot_sequence()
            with self._folding:
                position, backlog, entries = self._position, self.backlog, self.backlog_entries
                wanted = since < position.sequence and not self._stale
                state = snapshots.capture(self.bandit, since) if wanted else {}
            parts = {name: _encoded(state.pop(name)) for name in list(state)}
            if wanted and not self._journal.save(position, parts, since):
                return  # Another replica's snapshot came between; the next try sees how far it got.
            with self._folding:
                self.backlog = max(self.backlog - backlog, 0)
                self.backlog_entries = max(self.backlog_entries - entries, 0)
                if wanted:
                    self.snapshot_bytes = sum(len(part or b"") for part in parts.values())
                self._saved_at = position.sequence if wanted else since


def _encoded(part: Any) -> bytes | None:
    return None if part is None else codec.encode(part)
