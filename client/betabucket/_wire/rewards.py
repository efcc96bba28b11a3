"""Rewards and their times. They are checked here, since an update may be split or buffered."""

from typing import Any

from betabucket._wire import columns, scalars
from betabucket._wire.columns import Floats

_YEAR_5000 = 9.6e10


def reward_of(value: object, field: str = "reward") -> float:
    reward = scalars.number(value, field)
    if not 0 <= reward <= 1:
        raise scalars.unfit(field, value, "a reward from 0 to 1")
    return reward


def time_of(value: object, field: str = "occurred_at") -> float:
    time = scalars.moment(value, field)
    if not 0 <= time < _YEAR_5000:
        raise scalars.unfit(field, value, "a time in seconds, not milliseconds, since 1970")
    return time


def reward_columns(
    ids: Any, rewards: Any, occurred_at: Any
) -> tuple[list[str], Floats, Floats | None]:
    ids = columns.texts(ids, "ids")
    rewards = columns.numbers(rewards, "rewards", len(ids))
    # Where a column is unfit, going through it row by row names the rows.
    if not ((rewards >= 0) & (rewards <= 1)).all():
        columns.each(reward_of, rewards.tolist(), "rewards")
    if occurred_at is not None:
        occurred_at = columns.moments(occurred_at, "occurred_at", len(ids))
        if not ((occurred_at >= 0) & (occurred_at < _YEAR_5000)).all():
            columns.each(time_of, occurred_at.tolist(), "occurred_at")
    return ids, rewards, occurred_at
