"""Rewards for decisions. They are checked here, since an update may be split or buffered."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from betabucket._operations.handle import Handle
from betabucket._operations.parts import send_in_parts
from betabucket._prefetching.served import until_reported
from betabucket._transport.calls import Caller
from betabucket._transport.merging import STALLED_AFTER, Answers
from betabucket._transport.steps import Operation
from betabucket._wire import columns, scalars
from betabucket._wire.columns import Floats
from betabucket._wire.scalars import Moment
from betabucket._wire.values import next_times, total_of, totals_of
from betabucket.updates import STATUS_BY_NUMBER, UpdateBatch, UpdateStatus
from betabucket.v1 import bandit_service_pb2 as api

_YEAR_5000 = 9.6e10


class _Reported(NamedTuple):
    request: api.UpdateRequest
    at: float


def update(
    bandit: Handle,
    /,
    id: str | None,
    reward: float,
    *,
    value: float | None = None,
    occurred_at: Moment | None = None,
    timeout: scalars.Duration | None = None,
) -> Operation[UpdateStatus]:
    """Report a reward from 0 to 1. A decision counts once, at the highest reported for it.

    `value` is the decision's total so far, such as its revenue. The total with the latest
    `occurred_at` stands, so a second order or a refund is a new total. That time, in seconds since
    the epoch or as a datetime, is this call's by default. It also matters with a window.
    An `id` of None, as a fallback has, is `UNKNOWN`.
    """
    id, reward = scalars.text(id, "id"), reward_of(reward)
    value, at = total_of(value, reward), time_of(occurred_at)
    request = api.UpdateRequest(
        bandit=bandit.name, id=id, reward=reward, occurred_at=at, value=value
    )
    if value is not None and not at:
        request.occurred_at, request.stamped = next_times(1)[0], True
    if not id:
        return UpdateStatus.UNKNOWN
    merger = bandit.session.merger(("update", bandit.name), _alone, _together)
    reported, seconds = _Reported(request, time.time()), bandit.session.allowed(timeout)
    if bandit.session.unreported:
        seconds = yield from until_reported(bandit, seconds, id)
    return (yield from merger.ask(reported, seconds))


def update_batch(
    bandit: Handle,
    /,
    ids: Iterable[str | None],
    rewards: Iterable[float] | float,
    *,
    values: Iterable[float | None] | float | None = None,
    occurred_at: Iterable[Moment | None] | Moment | None = None,
) -> Operation[UpdateBatch]:
    """Report a reward for each id, as `update` does. The rest are columns, or one value for all.

    A row whose value is None or NaN leaves its decision's total as it is.
    A status concerns its own row. A malformed row refuses the whole batch, and nothing is stored.
    """
    yield from until_reported(bandit, bandit.session.timeout)
    sending = send_rewards(bandit.session, bandit.name, ids, rewards, occurred_at, values=values)
    return (yield from sending)


def send_rewards(
    caller: Caller,
    bandit: str,
    ids: Any,
    rewards: Any,
    occurred_at: Any,
    stamped: Sequence[bool] = (),
    values: Any = None,
) -> Operation[UpdateBatch]:
    ids, rewards, occurred_at = reward_columns(ids, rewards, occurred_at)
    if (values := totals_of(values, rewards)) is not None:
        occurred_at = np.zeros(len(ids)) if occurred_at is None else occurred_at
        untimed = occurred_at == 0
        stamped = stamped or untimed.tolist()
        occurred_at[untimed] = next_times(int(untimed.sum()))
    reported_at = time.time()
    delayed = False

    def build(part: slice) -> api.UpdateBatchRequest:
        request = api.UpdateBatchRequest(bandit=bandit, ids=ids[part], stamped=stamped[part])
        columns.put_doubles(request, "rewards", rewards[part])
        if occurred_at is not None:
            columns.put_doubles(request, "occurred_at", occurred_at[part])
        if values is not None:
            columns.put_doubles(request, "values", values[part])
        return request

    def send(request: api.UpdateBatchRequest) -> Operation[api.UpdateBatchResponse]:
        def after_failure(_: bool) -> None:
            nonlocal delayed
            delayed = True
            _fill_times(request, [reported_at] * len(request.ids))

        if delayed:
            _fill_times(request, [reported_at] * len(request.ids))
        return caller.call(request, api.UpdateBatchResponse, after_failure=after_failure)

    parts = yield from send_in_parts(build, send, len(ids))
    whole = api.UpdateBatchResponse()
    for _, reply in parts:
        whole.MergeFrom(reply)
    return UpdateBatch(whole.statuses)


def _alone(caller: Caller, reported: _Reported, deadline: float) -> Operation[UpdateStatus]:
    request = reported.request

    def fill_times(_: bool) -> None:
        if not request.occurred_at:
            request.occurred_at, request.stamped = reported.at, True

    reply = yield from caller.call(
        request, api.UpdateResponse, deadline=deadline, after_failure=fill_times
    )
    return STATUS_BY_NUMBER[reply.status]


def _together(
    caller: Caller, rows: list[_Reported], deadline: float
) -> Operation[Answers[UpdateStatus]]:
    request = api.UpdateBatchRequest(
        bandit=rows[0].request.bandit,
        ids=[row.request.id for row in rows],
        rewards=[row.request.reward for row in rows],
        occurred_at=[row.request.occurred_at for row in rows],
    )
    if any(row.request.HasField("value") for row in rows):
        asked = [row.request for row in rows]
        request.stamped[:] = [each.stamped or not each.occurred_at for each in asked]
        request.values[:] = [each.value if each.HasField("value") else math.nan for each in asked]

    def fill_times(_: bool) -> None:
        _fill_times(request, [row.at for row in rows])

    if time.time() - rows[0].at > STALLED_AFTER:
        fill_times(False)
    reply = yield from caller.call(
        request, api.UpdateBatchResponse, deadline=deadline, after_failure=fill_times
    )
    return Answers(UpdateBatch(reply.statuses).statuses)


def _fill_times(request: api.UpdateBatchRequest, reported_at: list[float]) -> None:
    """Say when delayed rewards were first reported, so that the delay cannot make them late."""
    given = request.occurred_at or [0.0] * len(reported_at)
    if not request.stamped:
        request.stamped.extend(not own for own in given)
    request.occurred_at[:] = [own or first for own, first in zip(given, reported_at, strict=True)]


def reward_of(value: object, field: str = "reward") -> float:
    reward = scalars.number(value, field)
    if not 0 <= reward <= 1:
        advice = "; give an amount, such as revenue, as a value" if reward > 1 else ""
        raise scalars.unfit(field, value, f"a reward from 0 to 1{advice}")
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
