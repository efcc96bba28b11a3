"""Calls that make decisions, which are either delivered or withdrawn."""

from __future__ import annotations  # or those of the inner functions are evaluated on each call

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from betabucket._operations.parts import send_in_parts
from betabucket._transport.calls import Reply
from betabucket._transport.session import Session
from betabucket._transport.steps import Operation
from betabucket._wire import scalars
from betabucket.errors import ServerError, UnavailableError
from betabucket.v1 import bandit_service_pb2 as api

AnyBatchRequest = api.SelectBatchRequest | api.RerankBatchRequest | api.AssignBatchRequest
BatchRequest = TypeVar("BatchRequest", bound=AnyBatchRequest)
BatchReply = TypeVar(
    "BatchReply", api.SelectBatchResponse, api.RerankBatchResponse, api.AssignBatchResponse
)
NO_ANSWER = (UnavailableError, ServerError)  # what a fallback stands in for; never a mistake


def decide(
    session: Session,
    request: api.SelectRequest | AnyBatchRequest,
    reply_type: type[Reply],
    deadline: float | None = None,
) -> Operation[Reply]:
    """Call with a new request id for each attempt, and withdraw those whose reply was lost."""
    # A failed attempt would warn of a decision that was never asked for.
    session.background_driver.refuse_if_closed()
    if isinstance(request, api.SelectRequest) and request.unit:
        return _decide_for_units(session, request, [request.unit], reply_type, deadline)
    if isinstance(request, api.SelectBatchRequest) and request.units:
        return _decide_for_units(session, request, request.units, reply_type, deadline)

    def after_failure(may_have_run: bool) -> None:
        if may_have_run:
            session.withdrawals.add(request.bandit, request.request_id)
        request.request_id = _new_request_id()

    request.request_id = _new_request_id()
    return session.call(request, reply_type, deadline=deadline, after_failure=after_failure)


def _decide_for_units(
    session: Session,
    request: api.SelectRequest | api.SelectBatchRequest,
    units: Sequence[str],
    reply_type: type[Reply],
    deadline: float | None,
) -> Operation[Reply]:
    """Withdraw only at the end: under `sticky_for`, a retry delivers a lost attempt's decisions."""
    lost: list[str] = []
    reply = None

    def after_failure(may_have_run: bool) -> None:
        if may_have_run:
            lost.append(request.request_id)
        request.request_id = _new_request_id()

    request.request_id = _new_request_id()
    try:
        reply = yield from session.call(
            request, reply_type, deadline=deadline, after_failure=after_failure
        )
        return reply
    finally:
        for request_id in lost:
            if not getattr(reply, "sticky", False):
                session.withdrawals.add(request.bandit, request_id)
            elif rows := [row for row, unit in enumerate(units) if not unit]:
                session.withdrawals.add(request.bandit, request_id, rows)


def decide_in_parts(
    session: Session,
    build: Callable[[slice], BatchRequest],
    reply_type: type[BatchReply],
    rows: int,
    size: int,
    timeout: scalars.Duration | None = None,
) -> Operation[tuple[BatchReply, Sequence[str]]]:
    """One reply for all the parts, and the segments asked for, which a reply may leave out.

    The caller gets every part or none, so a failure withdraws the parts that came before.
    A `timeout` is for all of them together. Without one, each has the client's.
    """
    shown: list[BatchRequest] = []
    deadline = None if timeout is None else time.monotonic() + session.allowed(timeout)

    def send(request: BatchRequest) -> Operation[BatchReply]:
        reply = yield from decide(session, request, reply_type, deadline)
        if reply.withdrawable:
            shown.append(request)
        return reply

    try:
        check = partial(session.call, reply_type=reply_type, deadline=deadline)
        parts = yield from send_in_parts(build, send, rows, size=size, check=check)
    except BaseException:
        for request in shown:
            session.withdrawals.add(request.bandit, request.request_id)
        raise
    if len(parts) == 1:
        request, reply = parts[0]
        return reply, request.contexts.segments
    whole, first_row = reply_type(), 0
    for request, reply in parts:
        part = reply.decisions
        part.control_rows[:] = [first_row + row for row in part.control_rows]
        part.over_cap[:] = [len(whole.decisions.arms) + index for index in part.over_cap]
        if not part.segments:
            part.segments.MergeFrom(request.contexts.segments)
        whole.MergeFrom(reply)
        first_row += request.contexts.rows
    return whole, ()


def _new_request_id() -> str:
    return os.urandom(12).hex()
