"""The way of an outcome: through the ledger, perhaps a window, and into the cells."""

import math
from typing import Any

import numpy as np

from betabucket_server.model.arrays.expiring import ExpiringDict
from betabucket_server.model.arrays.types import Bytes, Codes, Records
from betabucket_server.model.buckets import Features, Segments
from betabucket_server.model.format import events, ids
from betabucket_server.model.format.decisions import Tables, identify
from betabucket_server.model.format.records import ARM, SEGMENT
from betabucket_server.model.format.snapshots import Moment, Snapshot, Totals
from betabucket_server.model.pausing import put_off
from betabucket_server.model.settings import DAY
from betabucket_server.model.state.arms import Arms
from betabucket_server.model.state.counts import cells
from betabucket_server.model.state.counts.cells import CellCounts
from betabucket_server.model.state.counts.weighed_grid import Credits
from betabucket_server.model.state.counts.windows import Windows
from betabucket_server.model.state.decisions.holders import Holders
from betabucket_server.model.state.decisions.ledger import Ledger
from betabucket_server.model.state.decisions.ledger_bits import Gains, Status
from betabucket_server.model.state.decisions.positions import Positions
from betabucket_server.model.state.decisions.units import Units
from betabucket_server.model.state.features.feature_state import FeatureState
from betabucket_server.model.state.revisions import Revisions, schedule
from betabucket_server.model.state.segments import SegmentRoster
from betabucket_server.model.state.timeline.history import History
from betabucket_server.model.state.values.values import Values

WITHDRAWAL_TIME = 75.0  # a minute, and a margin for the journey
KEY_LIFETIME = DAY
CELLS_PER_TICK = 16_384
_CELLS_PER_SLICE = 256  # what it costs to release a slice, however small, counted in cells

_NO_SEGMENTS = np.empty(0, SEGMENT)

Receipt = events.Shown | events.Stuck


class Outcomes:
    def __init__(self, snapshot: Snapshot) -> None:
        core, parts, rule = snapshot.core, snapshot.parts, snapshot.core.now.buckets
        self.secret, self.units = core.definition.secret, Units(parts("units"))
        self.revisions = Revisions(core.revisions, core.sticky_for)
        self.arms = Arms(*snapshot.roster("arms", ARM), core)
        segments = snapshot.roster("segments", SEGMENT)
        self.segments = None
        if isinstance(rule, Segments):
            self.segments = SegmentRoster(rule, *segments, core.added_segments)
        self.cells = CellCounts(snapshot, self.arms, self.revisions)
        self.ledger, self.windows = Ledger(parts("ledger").values()), Windows(snapshot)
        # What each request got, in case it is withdrawn; and withdrawals that came before that.
        self.receipts = ExpiringDict[list[Receipt]](WITHDRAWAL_TIME, parts("receipts"))
        self.early_withdrawals = ExpiringDict[list[int]](WITHDRAWAL_TIME, parts("withdrawals"))
        self.holders = Holders(WITHDRAWAL_TIME, parts("holders"))
        self.recent_keys = ExpiringDict[Totals](KEY_LIFETIME, parts("keys"))
        self.kept_keys, self.last_reward_at = core.kept_keys, core.last_reward_at
        self.record_receipts = core.record_receipts
        self.status_counts = core.status_counts  # by Status
        self.history = History(snapshot, self.arms, self.cells, self.status_counts)
        self.positions = Positions(snapshot.parts("positions").get(0))
        self.features = None
        if isinstance(rule, Features):
            self.features = FeatureState(snapshot, rule, self.arms, self.revisions, self.cells)
        self.values = Values(snapshot, self.revisions, self.history.by_bucket, self.features)

    def tables(self) -> Tables:
        segments = _NO_SEGMENTS if self.segments is None else self.segments.table
        return Tables(self.arms.table, segments, self.revisions.table)

    def decisions_of(self, texts: Bytes, as_of: int) -> tuple[Records, Codes]:
        """Return what ids stand for, and their codes. One that is not this bandit's has no tag."""
        words, codes, forms = ids.unpack(texts)
        decisions = ids.claims(words)
        identify(decisions, *self.tables(), as_of)
        ids.verify(decisions, words, codes, forms, self.secret)
        return decisions, codes

    def report(self, event: events.Reported, now: Moment) -> Bytes:
        decisions, codes = self.decisions_of(event.ids, now.sequence)
        schedule(decisions, self.revisions.table)
        has_totals = event.values is not None or self.values.totals.grid.size
        earlier_rewards = self.ledger.highest_rewards(decisions) if has_totals else None
        statuses, gains = self.ledger.report(decisions, event, self.revisions.for_rewards, now)

        def count() -> None:
            self.credit(decisions, codes, gains, now)
            if earlier_rewards is not None:
                self.values.report(decisions, codes, event, earlier_rewards, statuses, now)
            self.status_counts += np.bincount(statuses, minlength=len(self.status_counts))
            self.note_rewards(gains, now)

        if has_totals:  # A new total changes its row's status, so this is part of the answer.
            count()
        else:
            put_off(count)
        return statuses

    def retract(self, event: events.Retracted, now: Moment) -> Bytes:
        now.require_version(2)  # A reader of version 1 would take rewards for them again.
        decisions, codes = self.decisions_of(event.ids, now.sequence)
        schedule(decisions, self.revisions.table)
        statuses, gains = self.ledger.retract(decisions, self.revisions.table, now)
        self.values.retract(decisions, codes, now.time)
        self.history.take_back(self.credit(decisions, codes, gains, now))
        return statuses

    def credit(self, decisions: Records, codes: Codes, gains: Gains, now: Moment) -> Credits:
        """Pass on what the ledger found new. Returns the credits that the cells took at once."""
        arms, revisions = self.arms.table, self.revisions.table
        credits, windowed, exposed = cells.credit(decisions, gains, arms, revisions, now.time)
        if np.count_nonzero(windowed):
            held = self.windows.hold(credits, windowed, now.time)
            self.cells.add_pending(credits if held.all() else credits.only(held))
            credits = credits.only(~held)
        if len(credits.keys):
            self.cells.learn(credits, now.time)
        if now.weighs_places:
            self.positions.count(decisions, gains)
        if self.features is not None:
            self.features.credit(decisions, gains, codes, now.time)
        if now.settings.graduate_after is not None:
            self.arms.graduate(exposed, now.settings, now.time)
        return credits

    def note_rewards(self, gains: Gains, now: Moment) -> None:
        if np.count_nonzero(gains.successes):
            self.last_reward_at = now.time

    def updates(self) -> dict[Status, int]:
        return {status: int(self.status_counts[status]) for status in Status}

    def next_close(self) -> float:
        waiting = math.inf if self.features is None else self.features.next_release()
        return min(self.windows.next_close(), self.values.next_close(), waiting)

    def next_expiry(self) -> float:
        # Expiry only frees memory, so it can wait to be done in bulk.
        return min(each.next_expiry() for each in self._memories()) + 2

    def _memories(self) -> list[Ledger | Units | ExpiringDict[Any]]:
        requests = self.receipts, self.early_withdrawals, self.holders, self.recent_keys
        return [self.ledger, self.units, *requests]

    def settle(self, time: float) -> None:
        """Close some of the windows that are due, and drop what has expired."""
        room = CELLS_PER_TICK
        while room > 0 and self.windows.next_close() <= time:
            credits = self.windows.release(room)
            self.cells.learn_pending(credits, time)
            room -= len(credits.keys) + _CELLS_PER_SLICE
        if self.features is not None:
            self.features.settle(time)
        self.values.settle(time)
        for memory in self._memories():
            memory.expire(time)
