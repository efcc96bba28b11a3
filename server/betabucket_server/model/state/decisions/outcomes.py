"""The way of an outcome: through the ledger, perhaps a window, and into the cells."""

import math
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs

from betabucket_server.model.arrays.expiring import ExpiringDict
from betabucket_server.model.arrays.types import (
    NO_CODES,
    NO_INTS,
    Bytes,
    Codes,
    Flags,
    Floats,
    Records,
)
from betabucket_server.model.buckets import Features, Segments
from betabucket_server.model.errors import Conflict, quoted
from betabucket_server.model.format import events, ids, placements
from betabucket_server.model.format.decisions import (
    Tables,
    by_decision,
    consecutive,
    fetched_ahead,
    identify,
)
from betabucket_server.model.format.records import ARM, SEGMENT
from betabucket_server.model.format.snapshots import Moment, RecordReceipt, Snapshot, Totals
from betabucket_server.model.pausing import put_off
from betabucket_server.model.settings import DAY
from betabucket_server.model.state.arms import Arms
from betabucket_server.model.state.counts import cells
from betabucket_server.model.state.counts.cells import CellCounts
from betabucket_server.model.state.counts.periods import Source
from betabucket_server.model.state.counts.weighed_grid import Credits
from betabucket_server.model.state.counts.windows import Windows
from betabucket_server.model.state.decisions.holders import Holders
from betabucket_server.model.state.decisions.ledger import Ledger
from betabucket_server.model.state.decisions.ledger_bits import Gains, Status
from betabucket_server.model.state.decisions.positions import Positions
from betabucket_server.model.state.decisions.recorded import recorded_rows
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
        if earlier_rewards is None:
            put_off(partial(self._credit, decisions, codes, gains, now))
        else:  # A new total changes its row's status, so these are part of the answer.
            self._credit(decisions, codes, gains, now)
            self.values.report(decisions, codes, event, earlier_rewards, statuses, now)
        self.status_counts += np.bincount(statuses, minlength=len(self.status_counts))
        if np.count_nonzero(gains.successes):
            self.last_reward_at = now.time
        return statuses

    def retract(self, event: events.Retracted, now: Moment) -> Bytes:
        now.require_version(2)  # A reader of version 1 would take rewards for them again.
        decisions, codes = self.decisions_of(event.ids, now.sequence)
        schedule(decisions, self.revisions.table)
        statuses, gains = self.ledger.retract(decisions, self.revisions.table, now)
        self.values.retract(decisions, codes, now.time)
        self.history.take_back(self._credit(decisions, codes, gains, now))
        return statuses

    def stick(self, event: events.Stuck, now: Moment) -> Flags:
        """Say which decisions stand. The others were never shown: their units had got one first."""
        stands = self.units.judge(event)
        put_off(partial(self._keep, event, stands, now))
        return stands

    def _keep(self, event: events.Stuck, stands: Flags, now: Moment) -> None:
        self.units.keep(event, stands, now)
        if self.revisions.any_counted_when_issued():
            standing = structs.replace(event, ids=event.ids * stands[:, None], units=NO_INTS)
            self.show(structs.replace(standing, replaced=event.replaced[:0]), now)

    def show(self, event: Receipt, now: Moment) -> None:
        withdrawn = self.early_withdrawals.get(event.request_id, now.time)
        kept = slice(None) if withdrawn is None else ~_in_rows(event, withdrawn)
        # gRPC itself can repeat a call, request id and all.
        earlier = self.receipts.get(event.request_id, now.time) or []
        self.receipts.put(
            event.request_id, [*earlier[-7:], _without(event, withdrawn)], now.sequence, now.time
        )
        self._mark_shown(event, kept, now, shown=True)

    def serve(self, event: events.Served, now: Moment) -> None:
        now.require_version(event.since)
        decisions, codes = self.decisions_of(event.ids, now.sequence)
        revisions = self.revisions.table
        schedule(decisions, revisions)
        counted = fetched_ahead(decisions) & (now.time <= decisions["deadline"])
        counted[counted] = revisions["counts_when_issued"][decisions["revision"][counted]]
        decisions["tag"][~counted] = 0
        gains = self.ledger.mark_served(decisions, revisions, now.sequence)
        self._credit(decisions, codes, gains, now)
        if np.count_nonzero(gains.successes):
            self.last_reward_at = now.time

    def withdraw(self, event: events.Withdrawn, now: Moment) -> None:
        for request_id, rows in event.rows_by_request.items():
            receipts = self.receipts.get(request_id, now.time)
            for shown in receipts or ():
                self._mark_shown(shown, _in_rows(shown, rows), now, shown=False)
            if receipts and isinstance(receipts[-1], events.Stuck):
                left = [_without(each, rows) for each in receipts]
                self.receipts.put(request_id, left, now.sequence, now.time)
            if receipts is None:
                earlier = self.early_withdrawals.get(request_id, now.time)
                both = rows if earlier is None else events.joined_rows([earlier, rows])
                self.early_withdrawals.put(request_id, both, now.sequence, now.time)

    def _mark_shown(self, event: Receipt, which: Flags | slice, now: Moment, shown: bool) -> None:
        decisions, codes = self._issued(event)
        schedule(decisions, self.revisions.table)
        # However short the horizon, the ledger must know them while they can be withdrawn.
        decisions["deadline"] = np.maximum(decisions["deadline"], event.time + WITHDRAWAL_TIME)
        decisions, codes = decisions[which], codes[which] if codes.size else codes
        may_share, counted = isinstance(event, events.Stuck), decisions["tag"] != 0
        if may_share and not shown:
            decisions["tag"][counted] *= ~self.holders.remove(decisions["serial"][counted], now)
        gains = self.ledger.mark_shown(decisions, self.revisions.table, now.sequence, shown)
        if may_share and shown:
            self.holders.add(decisions["serial"][counted & (gains.exposures == 0)], now)
        self._credit(decisions, codes, gains, now)

    def _issued(self, event: Receipt) -> tuple[Records, Codes]:
        """Return a call's decisions, of which those that count when issued have tags."""
        if isinstance(event, events.Stuck):
            decisions, codes = self.decisions_of(event.ids, as_of=2**63 - 1)
            counted = self.revisions.table["counts_when_issued"]
            decisions["tag"] *= counted.take(decisions["revision"], mode="clip") != 0
            return decisions, codes
        decisions = consecutive(
            event.first_serial, event.time, event.revision, event.buckets, event.arms, event.tallies
        )
        if event.placements is not None:
            placements.read_all(decisions, event.placements)
        identify(decisions, *self.tables(), event.as_of)
        codes = NO_CODES if event.codes is None else by_decision(event.codes, event.lengths)
        return decisions, codes

    def _credit(self, decisions: Records, codes: Codes, gains: Gains, now: Moment) -> Credits:
        """Returns the credits that the cells took at once."""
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

    def is_repeat(self, key: str, totals: Totals, time: float) -> bool:
        """Whether a `record` with this key has counted. Refuses a key that was used for another."""
        seen = self.kept_keys.get(key) or self.recent_keys.get(key, time)
        if seen and not (len(seen) == len(totals) and np.allclose(seen, totals, 1e-12, 0)):
            raise Conflict("key", f"{quoted(key)} was used for other outcomes; give a new key")
        return seen is not None

    def record(self, event: events.Recorded, now: Moment) -> bool:
        """Count outcomes that had no decision, and return False for a repeat."""
        totals = totals_of(event.trials, event.successes, event.values)
        if self.is_repeat(event.key, totals, now.time):
            return False
        if event.keep_key:
            self.kept_keys[event.key] = totals
            receipt = RecordReceipt(event.as_of, self.revisions.current, now.time)
            self.record_receipts[event.key] = receipt
        else:
            self.recent_keys.put(event.key, totals, now.sequence, now.time)
        credits, counted, has_time = recorded_rows(event, self.tables(), now.time)
        if self.features is not None and event.codes is not None:
            codes = event.codes[counted]
            self.features.record(credits.only(counted), codes, event.revision, now.time)
        self.values.record(event, counted, credits.times, now)
        for timed, source in ((True, Source.TIMED_HISTORY), (False, Source.UNTIMED_HISTORY)):
            if len(rows := np.flatnonzero(counted & (has_time == timed))):
                in_order = credits.only(rows[np.argsort(credits.times[rows], kind="stable")])
                self.cells.learn(in_order, now.time, source)
                self.history.record(in_order, timed)
        return True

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


def totals_of(trials: Floats, successes: Floats, values: Floats | None) -> Totals:
    of_values = () if values is None else (float(values[1].sum()),)
    return len(trials), float(trials.sum()), float(successes.sum()), *of_values


def _without(receipt: Receipt, rows: list[int] | None) -> Receipt:
    """Strike out rows that were withdrawn, or a repeat would take another call's hold."""
    if rows is None or isinstance(receipt, events.Shown):
        return receipt
    return structs.replace(receipt, ids=receipt.ids * ~_in_rows(receipt, rows)[:, None])


def _in_rows(event: Receipt, rows: list[int]) -> Flags:
    """Which of a call's decisions and pages belong to the given rows; all, if none is given."""
    if isinstance(event, events.Stuck):
        return np.isin(event.rows, rows or event.rows)
    count = len(event.arms if event.lengths is None else event.lengths)
    chosen = np.isin(np.arange(count), rows) if rows else np.ones(count, np.bool_)
    return by_decision(chosen, event.lengths)
