"""Rewards for decisions, and outcomes that had none."""

from collections.abc import Sequence

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.arrays.types import NO_FLOATS, Bytes, Floats
from betabucket_server.model.buckets import Features
from betabucket_server.model.errors import Invalid, require, require_length
from betabucket_server.model.format import events
from betabucket_server.model.format.ids import BODY_LENGTH, DECISION, id_length, id_rows
from betabucket_server.service.columns import Contexts, locate, unleased
from betabucket_server.service.live import LiveBandit
from betabucket_server.service.preconditions import segments_seen, with_all_arms


def update(
    live: LiveBandit, ids: Sequence[str], rewards: Floats, occurred_at: Floats = NO_FLOATS
) -> Bytes:
    """Return a `Status` for each row, once the rewards are durable."""
    require_length("rewards", len(rewards), len(ids))
    require("rewards", (rewards >= 0) & (rewards <= 1), "a reward is a number from 0 to 1")
    if len(occurred_at):
        _check_times(occurred_at, len(ids))
    if not ids:
        return np.empty(0, np.uint8)
    longest = id_length(limits.FEATURES) if isinstance(live.buckets, Features) else BODY_LENGTH
    padded, advice = id_rows(ids, longest), "send fewer rows"
    # Each is stored at the length of the longest, so a small request could make a huge event.
    limits.within("ids", padded.size, limits.ID_CHARACTERS, "characters of ids", advice, len(ids))
    return report(live, padded, rewards, occurred_at)


def _check_times(occurred_at: Floats, rows: int) -> None:
    require_length("occurred_at", len(occurred_at), rows)
    valid = (occurred_at >= 0) & (occurred_at < limits.LATEST_TIME)
    require("occurred_at", valid, "give seconds, not milliseconds, since the Unix epoch")


def _check_past(occurred_at: Floats, now: float) -> None:
    text = "this time is in the future; check its zone, since one with none is read as UTC"
    require("occurred_at", occurred_at <= now + limits.CLOCK_SKEW, text)
    text = "this time is before 1990; give seconds since the Unix epoch, not a date as a number"
    require("occurred_at", (occurred_at == 0) | (occurred_at >= limits.EARLIEST_TIME), text)


def report(live: LiveBandit, ids: Bytes, rewards: Floats, occurred_at: Floats) -> Bytes:
    """As `update`, for columns that have been checked."""
    if live.near_cell_limit(len(ids)):
        with live.state as (bandit, _):
            decisions, _codes = bandit.outcomes.decisions_of(ids, bandit.now.sequence)
            bandit.cells.check_room(decisions[decisions["tag"] != 0])
    statuses: Bytes = live.commit(events.Reported(live.now(), ids, rewards, occurred_at))
    return statuses


def record(
    live: LiveBandit,
    contexts: Contexts,
    arms: Sequence[str],
    counts: tuple[Floats, Floats],
    key: str,
    *,
    occurred_at: Floats = NO_FLOATS,
    keep_key: bool = False,
    validate_only: bool = False,
) -> bool:
    """Add (trials, successes) to cells. Returns False for a key that has counted already."""
    trials, successes = counts
    if not 0 < len(key.encode()) <= 2 * limits.NAME_BYTES:
        raise Invalid("key", f"give 1 to {2 * limits.NAME_BYTES} bytes, so that a retry is safe")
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

    def attempt() -> bool:
        while True:
            with live.state as (bandit, _):
                now = live.now()
                if bandit.outcomes.is_repeat(key, trials, successes, now):
                    return False
                located = locate(bandit, contexts, by_number=True)
                bandit.arms.refuse_twins("arms", arms)
                numbers, as_of = bandit.arms.require("arms", arms), bandit.now.sequence
                revision = 0 if located.codes is None else bandit.revisions.current
                if live.near_cell_limit(len(numbers)):
                    cells = np.zeros(len(numbers), DECISION)
                    cells["bucket"], cells["arm"] = located.distinct_numbers(), numbers
                    bandit.cells.check_room(cells)
                new_rows = unleased(bandit, located, now)
                seen = segments_seen(bandit, located, new_rows, now) if len(new_rows) else None
            if validate_only:
                return True
            if seen is None:
                live.sample(contexts, located, now, trials)
                event = events.Recorded(
                    now, key, keep_key, as_of, located.numbers, numbers, *counts
                )
                event.revision, event.codes = revision, located.codes
                event.occurred_at = occurred_at if occurred_at.any() else None
                return bool(live.commit(event, bandit))
            live.commit(seen)

    return with_all_arms(live, attempt)
