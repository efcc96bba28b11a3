"""Finds what the names in a `record` stood for when it counted, so that it can be taken back."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from betabucket_server.model.errors import Conflict, NotFound, WrongState, quoted
from betabucket_server.model.format import events
from betabucket_server.model.format.decisions import NONE
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.model.state.counts.planes import TRIALS
from betabucket_server.model.state.decisions.recording import is_repeat, recorded_rows, totals_of
from betabucket_server.service.columns import Contexts, locate
from betabucket_server.service.live import LiveBandit


def undo_record(
    live: LiveBandit,
    record: events.Recorded,
    contexts: Contexts,
    arms: Sequence[str],
    validate_only: bool,
) -> bool:
    """`record` has all but its buckets and arms. Returns False if it has been undone already."""
    live.catch_up()
    with live.state as (bandit, _):
        if (as_of := _counted_as_of(bandit, record)) is not None:
            buckets = locate(bandit, contexts, by_number=True).numbers
            if bandit.segments is not None:
                buckets = bandit.segments.as_they_were(buckets, as_of)
            numbers = bandit.arms.named_as_of(arms, as_of)
            buckets = np.where(numbers < 0, NONE, buckets)
            record = structs.replace(record, as_of=as_of, buckets=buckets, arms=numbers)
            _check_held(bandit, record)
    if as_of is None or validate_only:
        live.confirm()
        return as_of is not None
    return bool(live.commit(events.RecordUndone(live.now(), record), bandit))


def _counted_as_of(bandit: Bandit, record: events.Recorded) -> int | None:
    outcomes, key = bandit.outcomes, record.key
    receipt = outcomes.record_receipts.get(key)
    if key not in outcomes.kept_keys:
        if receipt is None:
            raise NotFound("key", f"nothing was recorded under {quoted(key)} with keep_key")
        return None
    totals = totals_of(record.trials, record.successes, record.values)
    is_repeat(outcomes, key, totals, bandit.now.time)  # It refuses other outcomes.
    if receipt is None:
        text = "release 0.1.0 stored these outcomes, and kept too little to take them back"
        raise WrongState("key", f"{text}; reset their arms, or restore a backup")
    return receipt.as_of


def _check_held(bandit: Bandit, record: events.Recorded) -> None:
    """A key is known by its totals alone, which other rows may share."""
    credits, counted, _ = recorded_rows(record, bandit.outcomes.tables(), bandit.now.time)
    grid, credits = bandit.cells.grid, credits.only(counted)
    places, cells = np.unique(grid.find(credits.keys, credits.columns), return_inverse=True)
    if (places < 0).any() or (
        np.bincount(cells, credits.trials) > grid.values[TRIALS, places]
    ).any():
        raise Conflict("key", f"these are not the rows that {quoted(record.key)} added")
