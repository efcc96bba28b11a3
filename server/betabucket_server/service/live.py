"""A bandit being served: its clock, the work that falls due, and what this process notes of it."""

import math
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from betabucket_server.journal.contract import (
    Journal,
    StoreUnavailable,
)
from betabucket_server.model import limits
from betabucket_server.model.arrays.types import Floats, Words
from betabucket_server.model.buckets import Buckets
from betabucket_server.model.format import events
from betabucket_server.model.settings import Settings
from betabucket_server.model.state import saving
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.columns import Contexts, Located
from betabucket_server.service.decision_log.bandit_log import BanditLog
from betabucket_server.service.decision_log.log import DecisionLog
from betabucket_server.service.journaling.clock import Clock, SteadyClock
from betabucket_server.service.journaling.journaled import Journaled
from betabucket_server.service.journaling.snapshots import Snapshots
from betabucket_server.service.naming.context_samples import ContextSamples
from betabucket_server.service.naming.recent_values import RecentValues

_TICKS_BEFORE_A_READ = 4
_NOT_WORKED_OUT = -1, 0.0


def new_tag() -> int:
    return secrets.randbits(63) | 1


class Description:
    def __init__(self, name: str, bandit: Bandit) -> None:
        self.name, self.buckets, self.settings = name, bandit.buckets, bandit.settings
        self.version = bandit.revisions.current + 1  # of the settings, from 1
        self.created_at, self.format_version = bandit.definition.created_at, bandit.format_version


class LiveBandit(Journaled):
    """Its `state` is for this package alone. All others get a `Description` or a view."""

    def __init__(
        self,
        name: str,
        journal: Journal,
        clock: Clock,
        random: np.random.Generator,
        changed: Callable[["LiveBandit"], None] = lambda _: None,
        context_samples: bool = True,
        decision_log: DecisionLog | None = None,
    ) -> None:
        self.context_samples = ContextSamples(context_samples)
        self.recent_values = RecentValues(context_samples)
        self.sampled = 0  # how many calls have offered those two their contexts
        self.unknown_arms: set[int] = set()  # hashes of names that were looked for in vain
        self.decisions_served = self.decisions_over_cap = self.rows_over_limit = 0
        self._last_reward: tuple[float | None, int] = None, 0  # its time, and `decisions_served`
        self.next_try_to_weigh = -math.inf  # the places of lists
        self.fitting = threading.Lock()
        self._snapshots = Snapshots(self, journal)
        self._clock = SteadyClock(clock)
        self._undelivered: dict[str, float] = {}  # when each request met a failure
        self._due = _NOT_WORKED_OUT  # as of which sequence, and when the next tick is due

        def note_change() -> None:
            self._due = _NOT_WORKED_OUT  # It may have been worked out in a pause of the fold.
            if (time := self._bandit.outcomes.last_reward_at) != self._last_reward[0]:
                self._last_reward = time, self.decisions_served
            changed(self)

        super().__init__(name, journal, random, note_change)
        self.log = BanditLog(decision_log, name, self._bandit) if decision_log else None

    def _folded(self, event: events.Event) -> None:
        if self.log is not None:
            self.log.folded(event)

    @property
    def served_since_reward(self) -> int:
        return self.decisions_served - self._last_reward[1]

    @property
    def settings(self) -> Settings:
        return self._bandit.now.settings

    @property
    def buckets(self) -> Buckets:
        return self._bandit.now.buckets

    @property
    def ever_ignored_silence(self) -> bool:
        return self._bandit.revisions.ever_ignored_silence

    @property
    def weighs_places(self) -> bool:
        return self._bandit.now.weighs_places

    @property
    def secret(self) -> Words:
        return self._bandit.definition.secret

    @property
    def last_written_at(self) -> float:
        return self._bandit.now.time

    @property
    def backlog(self) -> int:
        """About how many bytes of the journal no snapshot covers."""
        return self.progress.backlog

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
        return self._snapshots.copy()

    def notice_snapshot(self) -> bool:
        return self._snapshots.notice()

    def save_snapshot(self) -> None:
        self._snapshots.save()
