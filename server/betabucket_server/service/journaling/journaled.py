"""A bandit's state, tied to its journal: an event is appended, then folded, then answered."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from betabucket_server.journal import contract
from betabucket_server.journal.contract import Diverged, Entry, Journal, StoreUnavailable
from betabucket_server.journal.group_commit import GroupCommit
from betabucket_server.model.choosing.selector import Selector
from betabucket_server.model.format import codec, events, migrations
from betabucket_server.model.pausing import Pace, Work, at_once
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.journaling.arrears import after_reply
from betabucket_server.service.journaling.guard import Guard
from betabucket_server.service.journaling.loading import Unreplayable, apply, load, unread
from betabucket_server.service.journaling.progress import Progress
from betabucket_server.service.journaling.troubles import StoreTroubles

log = logging.getLogger(__name__)

_BRIEF_BYTES = 2**17  # Readers wait for all of a fold that is put off, so it must be a brief one.

# An event, its bytes, and the state whose numbers it uses, if it uses any.
Write = tuple[events.Event, bytes, Bandit | None]


class Journaled(StoreTroubles):
    """Its `state` is for this package alone. `changed` is called after each fold or load."""

    def __init__(
        self, name: str, journal: Journal, random: np.random.Generator, changed: Callable[[], None]
    ) -> None:
        super().__init__(name, journal.shared)
        self.state = Guard()
        self._journal, self._random, self._changed = journal, random, changed
        self._folding = threading.Lock()  # Only its holder, and its arrears, change the state.
        self._writes = GroupCommit(self._append)
        self._half_folded = False
        with self._using_store():
            self._load(first=True)

    def commit(self, event: events.Event, numbered_by: Bandit | None = None) -> Any:
        """Make an event durable, and return what folding it gave."""
        version = migrations.version_of(event, self._bandit.now.buckets)
        if version > 1:
            with self._following():
                self._journal.require_version(version)
        return self._writes.submit((event, codec.encode(event, version), numbered_by))

    def confirm(self) -> None:
        """For a write that finds its work done: what it found must be as safe as a write."""
        if not self.progress.confirmed:
            self.catch_up()

    @property
    def _in_doubt(self) -> bool:
        return self.lost is not None or not self.progress.confirmed

    def _append(self, writes: list[Write]) -> list[Any]:
        with self._folding, self._following():
            self.state.arrears.settle()  # If that fails, nothing is to be stored.
            if self._in_doubt:
                self._catch_up()
            try:
                return self._append_current(writes)
            except Diverged as error:
                self._reload(error)
                return self._append_current(writes)

    def _append_current(self, writes: list[Write]) -> list[Any]:
        """Write all but the events whose numbers are those of a state that was since reloaded."""
        outcomes: list[Any] = [Diverged("the bandit was reloaded during this call; retry")]
        outcomes *= len(writes)
        current = [i for i, (*_, by) in enumerate(writes) if by is None or by is self._bandit]
        if current:
            entries = self._journal.append(self._position, [writes[i][1] for i in current])
            self.store_down = False
            self._replay(entries[: -len(current)])
            for i, entry in zip(current, entries[-len(current) :], strict=True):
                outcomes[i] = self._fold(entry, writes[i][0])
        return outcomes

    def _fold(self, entry: Entry, event: events.Event) -> Any:
        self.state.arrears.settle()
        is_brief = len(entry.payload) <= _BRIEF_BYTES and self._bandit.features is None
        put_off = self._put_off if is_brief and after_reply.owed is not None else at_once
        outcome = self._change(partial(apply, self._bandit, self.progress, entry, event), put_off)
        self._folded(event)
        return outcome

    def _folded(self, event: events.Event) -> None:
        """For a subclass to hear of each event that is folded while it serves."""

    def _put_off(self, rest: Work) -> None:
        self.state.arrears.put_off(partial(self._change, rest, at_once))

    def _change(self, fold: Work, put_off: Callable[[Work], None]) -> Any:
        try:
            with self.state.for_fold():
                outcome = Pace(self.state.pauses(), put_off).run(fold)
            self._changed()
        except Exception:
            log.exception("folding entry %d of %s failed", self._position.sequence, self.name)
            self._half_folded = True
            self.stopped = Diverged(f"bandit {self.name!r} must be loaded again; retry")
            raise
        return outcome

    def _replay(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._fold(entry, codec.decode_event(entry.payload))

    def _load(self, first: bool = False) -> None:
        """Fold the snapshot and the journal into a new state, and only then serve from it."""
        try:
            bandit, progress = load(self.name, self._journal, first)
        except Unreplayable as error:
            self.stopped = error
            raise
        self.state.arrears.settle()
        self.state.replace(Selector(bandit, self._random))
        self._bandit, self.progress = bandit, progress
        self.store_down |= not progress.confirmed
        self._changed()

    def _reload(self, reason: Diverged) -> None:
        """Give up the state for the store's, unless it holds an acknowledged write that is lost."""
        if (obstacle := self.stopped or self.lost) is not None:
            raise obstacle.with_traceback(None)
        if isinstance(reason, contract.RolledBack) and self.progress.confirmed:
            self._journal.read(self._position)  # It fails again, unless only later entries went.
        with suppress(Diverged):
            self._journal.confirm(self._position)  # Without replicas, fail before the long load.
        log.warning("reloading bandit %s: %s", self.name, reason)
        self._load()

    def catch_up(self) -> None:
        """Fold what other replicas have written. Upkeep repeats it for as long as it fails."""
        try:
            with self._folding, self._following():
                self._catch_up()
        except StoreUnavailable:
            if self.lost is not None:
                self._journal.hold()
            raise

    def _catch_up(self) -> None:
        """Only what no failover can undo is folded, so no answer rests on anything less."""
        try:
            for entries in unread(self._journal, self.progress):
                self._journal.confirm(entries[-1].position)
                self._replay(entries)
            if self._in_doubt:
                self._journal.confirm(self._position)
        except Diverged as error:
            self._reload(error)
        if self.lost is not None:
            log.warning("the store has all of bandit %s again", self.name)
        self.lost, self.progress.confirmed = None, True

    @contextmanager
    def between_folds(self) -> Iterator[tuple[Bandit, Progress]]:
        """Hold up every write, but no read."""
        with self._folding:
            self.state.arrears.settle()
            if self._half_folded:
                raise Diverged(f"bandit {self.name!r} must be loaded again; retry")
            yield self._bandit, self.progress
