"""A bandit tied to its journal: an event is appended, then folded, then answered."""

import logging
import math
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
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
from betabucket_server.model import limits
from betabucket_server.model.arrays.types import Floats
from betabucket_server.model.buckets import Buckets
from betabucket_server.model.choosing.selector import Selector
from betabucket_server.model.errors import Refusal, Unreadable
from betabucket_server.model.format import codec, events, migrations
from betabucket_server.model.pausing import giving_way
from betabucket_server.model.settings import Settings
from betabucket_server.model.state import saving
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.clock import Clock, SteadyClock
from betabucket_server.service.columns import Contexts, Located
from betabucket_server.service.context_samples import ContextSamples
from betabucket_server.service.guard import Guard
from betabucket_server.service.progress import Progress
from betabucket_server.service.recent_values import RecentValues

log = logging.getLogger(__name__)

_TICKS_BEFORE_A_READ = 4
_LOAD_ATTEMPTS = 5

# An event, its bytes, and the state whose numbers it uses, if it uses any.
Write = tuple[events.Event, bytes, Bandit | None]


def new_tag() -> int:
    return secrets.randbits(63) | 1


class Description:
    def __init__(self, name: str, bandit: Bandit) -> None:
        self.name, self.buckets, self.settings = name, bandit.buckets, bandit.settings
        self.version = bandit.revisions.current + 1  # of the settings, from 1
        self.created_at, self.format_version = bandit.definition.created_at, bandit.format_version


class LiveBandit:
    """Its `state` is for this package alone. All others get a `Description` or a view."""

    def __init__(
        self,
        name: str,
        journal: Journal,
        clock: Clock,
        random: np.random.Generator,
        changed: Callable[["LiveBandit"], None] = lambda _: None,
        context_samples: bool = True,
    ) -> None:
        self.name = name
        self.context_samples = ContextSamples(context_samples)
        self.recent_values = RecentValues(context_samples)
        self.sampled = 0  # how many calls have offered those two their contexts
        self.state = Guard()
        self.store_down = False  # from a failed call on the store until a write succeeds
        self.deleted = False
        self.stopped: contract.StoreError | None = None  # why it can no longer follow its journal
        self.lost: StoreUnavailable | None = None  # why memory holds what the store no longer does
        self.shared = journal.shared
        self.unknown_arms: set[int] = set()  # hashes of names that were looked for in vain
        self.decisions_served = self.decisions_over_cap = self.rows_over_limit = (
            0  # by this process
        )
        self._journal, self._random, self._changed = journal, random, changed
        self._clock = SteadyClock(clock)
        self._folding = threading.Lock()  # Only its holder changes the stored state.
        self._saving = threading.Lock()
        self.fitting = threading.Lock()
        self._writes = GroupCommit(self._append)
        self._undelivered: dict[str, float] = {}  # when each request met a failure
        self._half_folded = False
        with self._using_store():
            self._load(first=True)

    @property
    def settings(self) -> Settings:
        return self._bandit.now.settings

    @property
    def buckets(self) -> Buckets:
        return self._bandit.now.buckets

    @property
    def last_written_at(self) -> float:
        return self._bandit.now.time

    @property
    def backlog(self) -> int:
        """About how many bytes of the journal no snapshot covers."""
        return self.progress.backlog

    @property
    def _position(self) -> Position:
        return self.progress.position

    @property
    def cell_count(self) -> int:
        return self._bandit.cells.grid.size

    def near_cell_limit(self, rows: int) -> bool:
        return self.cell_count + rows > limits.CELLS

    def sample(
        self, contexts: Contexts, located: Located, now: float, trials: Floats | None = None
    ) -> None:
        """Remember some texts, which the model itself knows only by their hashes."""
        self.sampled += 1
        if located.codes is None:
            self.context_samples.offer(contexts, located, now, trials)
        else:
            self.recent_values.offer(contexts.features)

    def describe(self) -> Description:
        with self.state as (bandit, _):
            return Description(self.name, bandit)

    def now(self) -> float:
        return self._clock.now(self._bandit.now.time)

    def commit(self, event: events.Event, numbered_by: Bandit | None = None) -> Any:
        """Make an event durable, and return what folding it gave."""
        version = migrations.version_of(event, self.buckets)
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
        with self.state as (bandit, _), giving_way(self.state.pauses()):
            try:
                outcome = _apply(bandit, self.progress, entry, event)
            except Exception:
                log.exception("folding entry %d of %s failed", entry.position.sequence, self.name)
                self._half_folded = True
                self.stopped = Diverged(f"bandit {self.name!r} must be loaded again; retry")
                raise
            self._due = -1, 0.0  # It may have been worked out in a pause.
        self._changed(self)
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
        self.state.replace(Selector(bandit, self._random))
        self._bandit, self.progress, self._due = bandit, progress, (-1, 0.0)
        self.store_down |= not progress.confirmed
        self._changed(self)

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
        if self.lost is not None:
            raise self.lost.with_traceback(None)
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

    def refresh(self) -> None:
        """Be as current as the store allows, for a reader who may just have written elsewhere."""
        with suppress(StoreUnavailable):
            self.catch_up()
            for _ in range(_TICKS_BEFORE_A_READ):
                if not self.tick_if_due():
                    break

    def withdraw_later(self, request_id: str) -> None:
        """Take back a request's exposures once the store can be written to again."""
        self._undelivered[request_id] = self.now()

    def may_be_due(self) -> bool:
        """A quick look, for a round of many bandits of which most are idle."""
        sequence, due_at = self._due
        troubled = self.store_down or bool(self._undelivered)
        return sequence != self._position.sequence or troubled or due_at <= self.now()

    def tick_if_due(self, by: float = math.inf) -> bool:
        """Do a little of the work that fell due by then. A tick also tries a store that is down."""
        sequence, due_at = self._due
        if sequence != self._position.sequence:
            with self.state as (bandit, _):
                sequence, due_at = self._due = bandit.now.sequence, bandit.next_tick()
        if undelivered := self._undelivered.copy():
            # Dated as of the failure, or a long outage would outlast the requests' receipts.
            failed_at = min(undelivered.values())
            self.commit(events.Withdrawn(failed_at, {request: [] for request in undelivered}))
            for request in undelivered:
                self._undelivered.pop(request, None)
        now = self.now()
        if due := due_at <= min(now, by) or self.store_down:
            self.commit(events.Tick(now))
        return due

    @property
    def holds_erased_names(self) -> bool:
        """Whether the store still has segments that a caller asked to have erased."""
        return self.progress.erased_at > self.progress.saved_at

    def copy_state(self) -> saving.Capture:
        return self._capture(since=-1)[2]

    def _capture(self, since: int) -> tuple[Bandit, Position, saving.Capture]:
        """Copy the state between two folds. Writes wait only for the first part of it."""
        with self._folding:
            if self._half_folded:
                raise Diverged("the bandit must be reloaded before it can be copied")
            bandit, position = self._bandit, self._position
            copying = saving.Copying(bandit, since)
        with self.state:
            return bandit, position, copying.finish(self.state.pause)

    def notice_snapshot(self) -> bool:
        """Allow for a snapshot that another replica has saved, and say whether one has."""
        since = self._journal.snapshot_sequence()
        self._journal.confirm(self._position)
        with self._folding:
            if newer := since > self.progress.saved_at:
                self.progress.note_snapshot(since)
        return newer

    def save_snapshot(self) -> None:
        """Replace the journal so far with a snapshot."""
        with self._saving:
            since = self._journal.snapshot_sequence()
            if self._position.sequence <= since:
                return
            bandit, position, capture = self._capture(since)
            parts = dict(capture.encoded())
            self._journal.require_version(capture.version)
            if saved := self._journal.save(position, parts, since):
                self._journal.confirm(position)  # Or a failover could bring back erased names.
            with self._folding:
                if saved and self._bandit is bandit:
                    self.progress.snapshot_bytes = sum(len(part or b"") for part in parts.values())
                    self.progress.note_snapshot(position.sequence)


def _apply(bandit: Bandit, progress: Progress, entry: Entry, event: events.Event) -> Any:
    progress.advance(entry, event)
    try:
        return bandit.apply(event)
    except Refusal as refusal:
        return refusal
