"""The rows of a `record`, as they are counted and as they are taken back."""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.types import Flags
from betabucket_server.model.format import events
from betabucket_server.model.format.decisions import DECISION, Tables, identify
from betabucket_server.model.state.counts.weighed_grid import Credits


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
