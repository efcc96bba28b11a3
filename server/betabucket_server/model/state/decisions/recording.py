"""Outcomes that had no decision: a `record`, as it is counted and as it is taken back.

Its rows are not kept, so to undo it the caller gives them again. All that the bandit keeps is a
`RecordReceipt`: when they counted, which says how they have aged, and which arms and segments
their names then stood for.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.types import Flags, Floats
from betabucket_server.model.errors import Conflict, quoted
from betabucket_server.model.format import events
from betabucket_server.model.format.decisions import DECISION, Tables, identify
from betabucket_server.model.format.snapshots import Moment, RecordReceipt, Totals
from betabucket_server.model.state.counts.periods import Source
from betabucket_server.model.state.counts.weighed_grid import Credits
from betabucket_server.model.state.decisions.outcomes import Outcomes
from betabucket_server.model.state.revisions import Revisions


class RecordedRows(NamedTuple):
    credits: Credits
    counted: Flags  # It has trials, and its arm and segment are still those that it named.
    timed: Flags


def recorded_rows(event: events.Recorded, tables: Tables, recorded_at: float) -> RecordedRows:
    named = np.zeros(len(event.arms), DECISION)
    named["bucket"], named["arm"] = event.buckets, event.arms
    identify(named, *tables, event.as_of)
    given = np.zeros(len(named)) if event.occurred_at is None else event.occurred_at
    times = np.where(given > 0, np.minimum(given, recorded_at), recorded_at)
    fractions = np.where(event.trials == 1, event.successes * (1 - event.successes), 0)
    if event.squares is not None:
        fractions = np.maximum(event.successes - event.squares, 0)
    credits = Credits(event.buckets, event.arms, times, event.trials, event.successes, fractions)
    return RecordedRows(credits, (named["tag"] != 0) & (event.trials > 0), given > 0)


def totals_of(trials: Floats, successes: Floats, values: Floats | None) -> Totals:
    of_values = () if values is None else (float(values[1].sum()),)
    return len(trials), float(trials.sum()), float(successes.sum()), *of_values


def is_repeat(outcomes: Outcomes, key: str, totals: Totals, time: float) -> bool:
    """Whether a `record` with this key has counted. Refuses a key that was used for another."""
    seen = outcomes.kept_keys.get(key) or outcomes.recent_keys.get(key, time)
    if seen and not (len(seen) == len(totals) and np.allclose(seen, totals, 1e-12, 0)):
        raise Conflict("key", f"{quoted(key)} was used for other outcomes; give a new key")
    return seen is not None


def record(outcomes: Outcomes, event: events.Recorded, now: Moment) -> bool:
    """Count outcomes that had no decision, and return False for a repeat."""
    totals = totals_of(event.trials, event.successes, event.values)
    if is_repeat(outcomes, event.key, totals, now.time):
        return False
    if event.keep_key:
        outcomes.kept_keys[event.key] = totals
        receipt = RecordReceipt(event.as_of, outcomes.revisions.current, now.time)
        outcomes.record_receipts[event.key] = receipt
    else:
        outcomes.recent_keys.put(event.key, totals, now.sequence, now.time)
    credits, counted, has_time = recorded_rows(event, outcomes.tables(), now.time)
    if outcomes.features is not None and event.codes is not None:
        codes = event.codes[counted]
        outcomes.features.record(credits.only(counted), codes, event.revision, now.time)
    outcomes.values.record(event, counted, credits.times, now)
    for timed, source in ((True, Source.TIMED_HISTORY), (False, Source.UNTIMED_HISTORY)):
        if len(rows := np.flatnonzero(counted & (has_time == timed))):
            in_order = credits.only(rows[np.argsort(credits.times[rows], kind="stable")])
            outcomes.cells.learn(in_order, now.time, source)
            outcomes.history.record(in_order, timed)
    return True


def undo(outcomes: Outcomes, record: events.Recorded, now: Moment) -> bool:
    """Take a record back, and return False if that has been done already."""
    receipt = outcomes.record_receipts.get(record.key)
    if record.key not in outcomes.kept_keys or receipt is None or receipt.as_of != record.as_of:
        return False
    del outcomes.kept_keys[record.key]
    credits, counted, timed = recorded_rows(record, outcomes.tables(), receipt.time)
    # History from before the bandit was made has aged by the half-life that was then the latest.
    then = Revisions(outcomes.revisions.table[: receipt.revision + 1])
    outcomes.values.record(record, counted, credits.times, now, undone=then)
    outcomes.cells.unlearn(credits.only(counted), then)
    outcomes.history.unrecord(credits, counted, timed, receipt.time)
    if outcomes.features is not None and counted.any():
        outcomes.features.unrecord(credits.only(counted), now.time)
    return True
