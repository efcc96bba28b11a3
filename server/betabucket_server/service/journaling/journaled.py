"""A bandit's state, tied to its journal: an event is appended, then folded, then answered."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from betabucket_server.journal import contract
from betabucket_server.journal.contract import (
    Diverged,
    Entry,
    Journal,
    Position,
    Snapshot,
    StoreUnavailable,
)
from betabucket_server.journal.group_commit import GroupCommit
from betabucket_server.journal.integrity import damaged
from betabucket_server.model.choosing.selector import Selector
from betabucket_server.model.errors import Refusal, Unreadable
from betabucket_server.model.format import codec, events, migrations
from betabucket_server.model.pausing import Pace, Work, at_once
from betabucket_server.model.state import saving
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.journaling.arrears import after_reply
from betabucket_server.service.journaling.guard import Guard
from betabucket_server.service.journaling.progress import Progress

log = logging.getLogger(__name__)

_LOAD_ATTEMPTS = 5
_BRIEF_BYTES = 2**17  # Readers wait for all of a fold that is put off, so it must be a brief one.

# An event, its bytes, and the state whose numbers it uses, if it uses any.
Write = tuple[events.Event, bytes, Bandit | None]


class Journaled:
    """Its `state` is for this package alone. `changed` is called after each fold or load."""

    def __init__(
        self, name: str, journal: Journal, random: np.random.Generator, changed: Callable[[], None]
    ) -> None:
        self.name = name
        self.state = Guard()
        self.store_down = False  # from a failed call on the store until a write succeeds
        self.deleted = False
        self.stopped: contract.StoreError | None = None  # why it can no longer follow its journal
        self.lost: StoreUnavailable | None = None  # why memory holds what the store no longer does
        self.shared = journal.shared
        self._journal, self._random, self._changed = journal, random, changed
        self._folding = threading.Lock()  # Only its holder, and its arrears, change the state.
        self._writes = GroupCommit(self._append)
        self._half_folded = False
        with self._using_store():
            self._load(first=True)

    @property
    def _position(self) -> Position:
        return self.progress.position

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

    @contextmanager
    def _using_store(self) -> Iterator[None]:
        """To go on past an entry that cannot be read would be to differ from the other replicas."""
        if self.stopped is not None:
            raise self.stopped.with_traceback(None)
        try:
            yield
        except StoreUnavailable:
            self.store_down = True
            raise
        except contract.Deleted:
            self.deleted = True
            raise
        except Unreadable as error:
            text = f"this server cannot read bandit {self.name!r}: {error}; upgrade betabucket"
            self.stopped = contract.TooNew(text)
            raise self.stopped from error
        except (contract.TooNew, contract.Corrupt) as error:
            if self.shared:  # With no replicas, what is in memory is still right.
                self.stopped = error
            raise

    @contextmanager
    def _following(self) -> Iterator[None]:
        """Use the store, and keep the state if the store turns out to have lost it."""
        with self._using_store():
            try:
                yield
            except (contract.Missing, contract.RolledBack, contract.Corrupt) as error:
                # Its creation may be what was undone, having never been acknowledged.
                nothing_to_keep = not (self.progress.confirmed or self._position.sequence)
                if self.stopped or not self.shared or nothing_to_keep:
                    raise
                if self.lost is None:
                    self.lost = StoreUnavailable(
                        f"the store has lost data of bandit {self.name!r} ({error}). This server "
                        f"holds it up to entry {self._position.sequence}, so keep it running: "
                        "back the bandit up, then restore it with --replace"
                    )
                    log.error("%s", self.lost)
                raise self.lost.with_traceback(None) from None

    def _fold(self, entry: Entry, event: events.Event) -> Any:
        self.state.arrears.settle()
        is_brief = len(entry.payload) <= _BRIEF_BYTES and self._bandit.features is None
        put_off = self._put_off if is_brief and after_reply.owed is not None else at_once
        outcome = self._change(partial(_apply, self._bandit, self.progress, entry, event), put_off)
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

    def _steps(self, progress: Progress) -> Iterator[list[Entry]]:
        """Yield the entries up to the present end, which others may move faster than it is read."""
        end = None
        while end is None or progress.position.sequence < end:
            if not (entries := self._journal.read(progress.position)):
                return
            yield entries
            end = end or self._journal.last_sequence()

    def _load(self, first: bool = False) -> None:
        """Fold the snapshot and the journal into a new state, and only then serve from it."""
        tried = set()
        for _ in range(_LOAD_ATTEMPTS):
            snapshot = self._journal.load()
            progress = Progress(snapshot)
            try:
                bandit = self._read_state(snapshot, progress)
                # A server that starts while the store lacks a replica must still select.
                with suppress(contract.Unreplicated) if first else nullcontext():
                    self._journal.confirm(progress.position)
                    progress.confirmed = True
                break
            except Diverged:  # Another replica trimmed what follows this snapshot.
                tried.add(progress.position)
        else:
            if len(tried) == 1:
                raise damaged(f"what follows the snapshot of {self.name!r}")
            raise StoreUnavailable(f"the journal of {self.name} is trimmed faster than it loads")
        self.state.arrears.settle()
        self.state.replace(Selector(bandit, self._random))
        self._bandit, self.progress = bandit, progress
        self.store_down |= not progress.confirmed
        self._changed()

    def _read_state(self, snapshot: Snapshot, progress: Progress) -> Bandit:
        try:
            bandit = saving.load(snapshot.parts)
            for entry in chain.from_iterable(self._steps(progress)):
                _apply(bandit, progress, entry, codec.decode_event(entry.payload))
        except (contract.StoreError, Unreadable, MemoryError):
            raise
        except Exception as error:
            self.stopped = contract.Corrupt(f"the journal of {self.name!r} cannot be replayed")
            raise self.stopped from error
        return bandit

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
            for entries in self._steps(self.progress):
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


def _apply(bandit: Bandit, progress: Progress, entry: Entry, event: events.Event) -> Any:
    progress.advance(entry, event)
    try:
        return bandit.apply(event)
    except Refusal as refusal:
        return refusal
