"""Rewards for decisions, and outcomes that had none."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import structs

from betabucket_server.model import limits
from betabucket_server.model.arrays.types import (
    NO_FLAGS,
    NO_FLOATS,
    NO_INTS,
    Bytes,
    Flags,
    Floats,
    Ints,
)
from betabucket_server.model.buckets import Features
from betabucket_server.model.errors import OverLimit, require, require_length
from betabucket_server.model.format import events
from betabucket_server.model.format.decisions import NONE
from betabucket_server.model.format.ids import BODY_LENGTH, id_length, id_rows
from betabucket_server.model.format.placements import PLACEMENT_CODES
from betabucket_server.model.state import room
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.model.state.decisions.ledger_bits import Status
from betabucket_server.model.state.decisions.recording import is_repeat, totals_of
from betabucket_server.service.columns import Contexts, Located, locate, unleased
from betabucket_server.service.learning.lateness import dated_in_window
from betabucket_server.service.learning.undoing import undo_record
from betabucket_server.service.learning.value_checks import RecordedValues, reported_values
from betabucket_server.service.live import LiveBandit
from betabucket_server.service.preconditions import segments_seen, with_all_arms

OVER_LIMIT = 5  # a status beside the ledger's, for a reward that is kept out of the journal


def update(
    live: LiveBandit,
    ids: Sequence[str],
    rewards: Floats,
    occurred_at: Floats = NO_FLOATS,
    stamped: Flags = NO_FLAGS,
    values: Floats = NO_FLOATS,
) -> Bytes:
    """Return a `Status` for each row, once the rewards are durable."""
    require_length("rewards", len(rewards), len(ids))
    require("rewards", (rewards >= 0) & (rewards <= 1), "a reward is a number from 0 to 1")
    if len(occurred_at):
        _check_times(occurred_at, len(ids))
    if len(stamped):
        require_length("stamped", len(stamped), len(ids))
    totals = reported_values(values, rewards, occurred_at)
    if not ids:
        return np.empty(0, np.uint8)
    padded = padded_ids(live, ids)
    occurred_at = dated_in_window(live, padded, occurred_at, stamped)
    return report(live, padded, rewards, occurred_at, totals)


def retract(live: LiveBandit, ids: Sequence[str]) -> Bytes:
    """Undo decisions. Returns a `Status` for each row, once that is durable."""
    if not ids:
        return np.empty(0, np.uint8)
    return _judged(live, events.Retracted(live.now(), padded_ids(live, ids)))


def _judged(live: LiveBandit, event: events.Reported | events.Retracted) -> Bytes:
    statuses: Bytes = live.commit(event)
    if live.log is not None and (applied := statuses == Status.APPLIED).any():
        retracted = isinstance(event, events.Retracted)
        live.log.changed(live.state, event.ids.compress(applied, axis=0), event.time, retracted)
    return statuses


def padded_ids(live: LiveBandit, ids: Sequence[str]) -> Bytes:
    padded, advice = id_rows(ids, _longest_id(live, ids)), "send fewer rows"
    # Each is stored at the length of the longest, so a small request could make a huge event.
    limits.within("ids", padded.size, limits.ID_CHARACTERS, "characters of ids", advice, len(ids))
    return padded


def _longest_id(live: LiveBandit, ids: Sequence[str]) -> int:
    """A journal of version 1 must hold no row that is longer than its readers expect."""
    if isinstance(live.buckets, Features):
        return id_length(limits.FEATURES + PLACEMENT_CODES)
    of_lists = id_length(PLACEMENT_CODES)
    if live.shared and not live.weighs_places and of_lists in map(len, ids):
        live.catch_up()  # Another replica may just have served the first list.
    return of_lists if live.weighs_places else BODY_LENGTH


def _check_times(occurred_at: Floats, rows: int) -> None:
    require_length("occurred_at", len(occurred_at), rows)
    valid = (occurred_at >= 0) & (occurred_at < limits.LATEST_TIME)
    require("occurred_at", valid, "give seconds, not milliseconds, since the Unix epoch")


def _check_past(occurred_at: Floats, now: float) -> None:
    text = "this time is in the future; check its zone"
    require("occurred_at", occurred_at <= now + limits.CLOCK_SKEW, text)
    text = "this time is before 1990; give seconds since the Unix epoch, not a date as a number"
    require("occurred_at", (occurred_at == 0) | (occurred_at >= limits.EARLIEST_TIME), text)


def report(
    live: LiveBandit, ids: Bytes, rewards: Floats, occurred_at: Floats, values: Floats | None = None
) -> Bytes:
    """As `update`, for columns that have been checked."""
    live.state.arrears.settle()  # The last update's new cells must count towards the limit.
    if live.near_cell_limit(len(ids)):
        with live.state as (bandit, _):
            decisions, _codes = bandit.outcomes.decisions_of(ids, bandit.now.sequence)
            fits = ~room.decisions_past_limit(bandit, decisions)
        if not fits.all():
            live.rows_over_limit += int(np.count_nonzero(~fits))
            times = occurred_at[fits] if len(occurred_at) else occurred_at
            totals = None if values is None else values.compress(fits, axis=1)
            statuses = np.full(len(ids), OVER_LIMIT, np.uint8)
            statuses[fits] = _judged(
                live, events.Reported(live.now(), ids[fits], rewards[fits], times, totals)
            )
            return statuses
    return _judged(live, events.Reported(live.now(), ids, rewards, occurred_at, values))


class Recording(NamedTuple):
    is_new: bool  # False for a key that has counted already
    refused_rows: Ints = NO_INTS


def record(
    live: LiveBandit,
    contexts: Contexts,
    arms: Sequence[str],
    counts: tuple[Floats, Floats],
    key: str,
    *,
    occurred_at: Floats = NO_FLOATS,
    squares: Floats = NO_FLOATS,
    values: RecordedValues | None = None,
    keep_key: bool = False,
    allow_partial: bool = False,
    validate_only: bool = False,
    undo: bool = False,
) -> Recording:
    """Add (trials, successes) to cells, or `undo` that. `allow_partial` skips rows with no room."""
    trials, successes = counts
    limits.check_key(key)
    for name, column in (("arms", arms), ("trials", trials), ("successes", successes)):
        require_length(name, len(column), contexts.rows)
    if isinstance(live.buckets, Features):
        rows, advice = contexts.rows, "with Features, record fewer in a call"
        limits.within("contexts", rows, limits.MODELLED_ROWS, "rows", advice, rows)
    whole = (trials >= 0) & (trials <= limits.COUNT) & (trials == np.floor(trials))
    require("trials", whole, "use a whole number from 0 to 1e12")
    possible = (successes >= 0) & (successes <= trials)
    require("successes", possible, "use a number from 0 to the row's trials")
    if len(occurred_at):
        _check_times(occurred_at, contexts.rows)
        _check_past(occurred_at, live.now())
    if len(squares):
        _check_squares(squares, trials, successes)
    stored_values = None if values is None else values.stored(successes)
    totals = totals_of(trials, successes, stored_values)
    unplaced = events.Recorded(0, key, keep_key, 0, NO_INTS, NO_INTS, *counts, values=stored_values)
    unplaced.occurred_at = occurred_at if occurred_at.any() else None
    unplaced.squares = squares if len(squares) else None
    if undo:
        undoing = partial(undo_record, live, unplaced, contexts, arms, validate_only)
        return Recording(with_all_arms(live, undoing))

    def attempt() -> Recording:
        while True:
            with live.state as (bandit, _):
                now = live.now()
                repeat = is_repeat(bandit.outcomes, key, totals, now)
                if repeat and not allow_partial:
                    return Recording(False)
                located = locate(bandit, contexts, by_number=True)
                bandit.arms.refuse_twins("arms", arms)
                numbers, as_of = bandit.arms.require("arms", arms), bandit.now.sequence
                revision = 0 if located.codes is None else bandit.revisions.current
                no_room = _past_limits(live, bandit, located, numbers, trials, allow_partial)
                new_rows, refused = unleased(bandit, located, now), np.flatnonzero(no_room)
                seen = segments_seen(located, new_rows[~no_room[new_rows]], now)
            if repeat or validate_only:
                return Recording(not repeat, refused)
            if seen is None:
                live.rows_over_limit += len(refused)
                live.sample(contexts, located, now, trials)
                # The rows stay in the event, so that a retry has the same totals.
                buckets = np.where(no_room, NONE, located.numbers)
                event = structs.replace(
                    unplaced, time=now, as_of=as_of, buckets=buckets, arms=numbers
                )
                event.revision, event.codes = revision, located.codes
                return Recording(bool(live.commit(event, bandit)), refused)
            with suppress(OverLimit):  # Another call took the last room first.
                live.commit(seen)

    recording = with_all_arms(live, attempt)
    live.confirm()  # A repeat wrote nothing.
    return recording


def _check_squares(squares: Floats, trials: Floats, successes: Floats) -> None:
    require_length("squares", len(squares), len(trials))
    least, rounding = successes**2 / np.maximum(trials, 1), 1e-6 * successes
    possible = (squares >= least - rounding) & (squares <= successes + rounding)
    require("squares", possible, "use a number from successes² / trials to successes")


def _past_limits(
    live: LiveBandit, bandit: Bandit, located: Located, arms: Ints, trials: Floats, allowed: bool
) -> Flags:
    """Mark the rows of a record that have no room, and unless that is `allowed`, refuse them."""
    past = room.segments_past_limit(bandit, located.segments, located.numbers)
    if past.any() and not allowed:
        text = f"a new segment would be over the limit of {limits.SEGMENTS:,} segments"
        advice = "forget some, set forget_after, or hash the contexts"
        raise OverLimit("segments", f"{text}; {advice}", rows=np.flatnonzero(past))
    if live.near_cell_limit(len(arms)):
        past |= room.cells_past_limit(
            bandit, located.distinct_numbers(), arms, ~past & (trials > 0)
        )
    if past.any() and not allowed:
        text = f"a new cell would be over the limit of {limits.CELLS:,} cells"
        advice = "forget some arms or segments, or set forget_after"
        raise OverLimit("arms", f"{text}; {advice}", rows=np.flatnonzero(past))
    return past
