"""Decisions that count as they are shown, and how a call that nobody saw is withdrawn."""

from functools import partial

import numpy as np
from msgspec import structs

from betabucket_server.model.arrays.types import NO_CODES, NO_INTS, Codes, Flags, Records
from betabucket_server.model.format import events, placements
from betabucket_server.model.format.decisions import (
    by_decision,
    consecutive,
    fetched_ahead,
    identify,
)
from betabucket_server.model.format.snapshots import Moment
from betabucket_server.model.pausing import put_off
from betabucket_server.model.state.decisions.outcomes import WITHDRAWAL_TIME, Outcomes, Receipt
from betabucket_server.model.state.revisions import schedule


def stick(outcomes: Outcomes, event: events.Stuck, now: Moment) -> Flags:
    """Say which decisions stand. The others were never shown: their units had got one first."""
    stands = outcomes.units.judge(event)
    put_off(partial(_keep, outcomes, event, stands, now))
    return stands


def _keep(outcomes: Outcomes, event: events.Stuck, stands: Flags, now: Moment) -> None:
    outcomes.units.keep(event, stands, now)
    if outcomes.revisions.any_counted_when_issued():
        standing = structs.replace(event, ids=event.ids * stands[:, None], units=NO_INTS)
        show(outcomes, structs.replace(standing, replaced=event.replaced[:0]), now)


def show(outcomes: Outcomes, event: Receipt, now: Moment) -> None:
    withdrawn = outcomes.early_withdrawals.get(event.request_id, now.time)
    kept = slice(None) if withdrawn is None else ~_in_rows(event, withdrawn)
    # gRPC itself can repeat a call, request id and all.
    earlier = outcomes.receipts.get(event.request_id, now.time) or []
    outcomes.receipts.put(
        event.request_id, [*earlier[-7:], _without(event, withdrawn)], now.sequence, now.time
    )
    _mark_shown(outcomes, event, kept, now, shown=True)


def serve(outcomes: Outcomes, event: events.Served, now: Moment) -> None:
    now.require_version(event.since)
    decisions, codes = outcomes.decisions_of(event.ids, now.sequence)
    revisions = outcomes.revisions.table
    schedule(decisions, revisions)
    counted = fetched_ahead(decisions) & (now.time <= decisions["deadline"])
    counted[counted] = revisions["counts_when_issued"][decisions["revision"][counted]]
    decisions["tag"][~counted] = 0
    gains = outcomes.ledger.mark_served(decisions, revisions, now.sequence)
    outcomes.credit(decisions, codes, gains, now)
    outcomes.note_rewards(gains, now)


def withdraw(outcomes: Outcomes, event: events.Withdrawn, now: Moment) -> None:
    for request_id, rows in event.rows_by_request.items():
        receipts = outcomes.receipts.get(request_id, now.time)
        for shown in receipts or ():
            _mark_shown(outcomes, shown, _in_rows(shown, rows), now, shown=False)
        if receipts and isinstance(receipts[-1], events.Stuck):
            left = [_without(each, rows) for each in receipts]
            outcomes.receipts.put(request_id, left, now.sequence, now.time)
        if receipts is None:
            earlier = outcomes.early_withdrawals.get(request_id, now.time)
            both = rows if earlier is None else events.joined_rows([earlier, rows])
            outcomes.early_withdrawals.put(request_id, both, now.sequence, now.time)


def _mark_shown(
    outcomes: Outcomes, event: Receipt, which: Flags | slice, now: Moment, shown: bool
) -> None:
    decisions, codes = _issued(outcomes, event)
    schedule(decisions, outcomes.revisions.table)
    # However short the horizon, the ledger must know them while they can be withdrawn.
    decisions["deadline"] = np.maximum(decisions["deadline"], event.time + WITHDRAWAL_TIME)
    decisions, codes = decisions[which], codes[which] if codes.size else codes
    may_share, counted = isinstance(event, events.Stuck), decisions["tag"] != 0
    if may_share and not shown:
        decisions["tag"][counted] *= ~outcomes.holders.remove(decisions["serial"][counted], now)
    gains = outcomes.ledger.mark_shown(decisions, outcomes.revisions.table, now.sequence, shown)
    if may_share and shown:
        outcomes.holders.add(decisions["serial"][counted & (gains.exposures == 0)], now)
    outcomes.credit(decisions, codes, gains, now)


def _issued(outcomes: Outcomes, event: Receipt) -> tuple[Records, Codes]:
    """Return a call's decisions, of which those that count when issued have tags."""
    if isinstance(event, events.Stuck):
        decisions, codes = outcomes.decisions_of(event.ids, as_of=2**63 - 1)
        counted = outcomes.revisions.table["counts_when_issued"]
        decisions["tag"] *= counted.take(decisions["revision"], mode="clip") != 0
        return decisions, codes
    decisions = consecutive(
        event.first_serial, event.time, event.revision, event.buckets, event.arms, event.tallies
    )
    if event.placements is not None:
        placements.read_all(decisions, event.placements)
    identify(decisions, *outcomes.tables(), event.as_of)
    codes = NO_CODES if event.codes is None else by_decision(event.codes, event.lengths)
    return decisions, codes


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
