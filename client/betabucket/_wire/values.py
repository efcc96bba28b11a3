"""The values of decisions, and the times that put their totals in order."""

import math
import time
from typing import Any

import numpy as np

from betabucket._wire import columns, scalars
from betabucket._wire.columns import Floats

_LARGEST = 1e15
_NEEDS_A_REWARD = "a value above 0 needs a reward above 0"
_TICK = 1e-6  # seconds between the times of totals that are given together

_last_time = 0.0


def value_of(value: object, field: str = "value") -> float:
    """NaN for a missing one."""
    if scalars.is_missing(value):
        return math.nan
    total = scalars.number(value, field)
    if not 0 <= total <= _LARGEST:
        wanted = "a total from 0 to 1e15; after a refund, give what is left"
        raise scalars.unfit(field, value, wanted)
    return total


def total_of(value: object, reward: float) -> float | None:
    if value is None or math.isnan(total := value_of(value)):
        return None
    if total > 0 and reward == 0:
        raise scalars.refusal("value", _NEEDS_A_REWARD)
    return total


def totals_of(values: Any, rewards: Floats) -> Floats | None:
    """None if no row has one."""
    if values is None:
        return None
    totals = columns.numbers(values, "values", len(rewards), value_of)
    if ((totals < 0) | (totals > _LARGEST)).any():
        columns.each(value_of, totals.tolist(), "values")
    if len(rows := np.flatnonzero((totals > 0) & (rewards == 0))):
        raise scalars.refusal("values", _NEEDS_A_REWARD, rows.tolist())
    return None if np.isnan(totals).all() else totals


def next_times(count: int) -> Floats:
    """Rising times from now, which follow those given out before although the clock may not."""
    global _last_time
    times = max(time.time(), _last_time + _TICK) + _TICK * np.arange(count)
    _last_time = times.max(initial=_last_time)
    return times
