"""Calls that make decisions, which are either delivered or withdrawn."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from betabucket._operations.parts import Batch, only_checked
from betabucket._transport.calls import Reply
from betabucket._transport.session import Session
from betabucket._transport.steps import Operation
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1 import types_pb2 as types

BatchRequest = TypeVar("BatchRequest", bound=api.SelectBatchRequest | api.RerankBatchRequest)
BatchReply = TypeVar("BatchReply", bound=api.SelectBatchResponse | api.RerankBatchResponse)


class Decided(NamedTuple):
    """The parts of a batch, put together again."""

    decisions: types.Decisions
    named_segments: Sequence[str]
    positions: list[int]


def decide(
    session: Session,
    request: api.SelectRequest | api.SelectBatchRequest | api.RerankBatchRequest,
    reply_type: type[Reply],
    deadline: float | None = None,
) -> Operation[Reply]:
    """Call with a new request id for each attempt, and withdraw those whose reply was lost."""

    def after_failure(may_have_run: bool) -> None:
        if may_have_run:
            session.withdrawals.add(request.bandit, request.request_id)
        request.request_id = _new_request_id()

    request.request_id = _new_request_id()
    return session.call(request, reply_type, deadline=deadline, after_failure=after_failure)


def decide_in_parts(
    session: Session,
    build: Callable[[slice], BatchRequest],
    reply_type: type[BatchReply],
    rows: int,
    size: int,
) -> Operation[Decided]:
    """The caller gets every part or none, so a failure withdraws the parts that came before."""
    shown: list[BatchRequest] = []

    def send(request: BatchRequest) -> Operation[BatchReply]:
        reply = yield from decide(session, request, reply_type)
        if reply.withdrawable:
            shown.append(request)
        return reply

    batch = Batch(build, send, lambda request: session.call(only_checked(request), reply_type))
    try:
        parts = yield from batch.run(rows, size)
    except BaseException:
        for request in shown:
            session.withdrawals.add(request.bandit, request.request_id)
        raise
    return _joined(parts)


def _joined(parts: list[tuple[BatchRequest, BatchReply]]) -> Decided:
    positions = [position for _, reply in parts for position in getattr(reply, "positions", ())]
    if len(parts) == 1:
        request, reply = parts[0]
        return Decided(reply.decisions, request.contexts.segments, positions)
    whole, rows = types.Decisions(), 0
    for request, reply in parts:
        part = reply.decisions
        part.control_rows[:] = [rows + row for row in part.control_rows]
        part.over_cap[:] = [len(whole.arms) + index for index in part.over_cap]
        if not part.segments:
            part.segments.MergeFrom(request.contexts.segments)
        whole.MergeFrom(part)
        rows += request.contexts.rows
    return Decided(whole, (), positions)


def _new_request_id() -> str:
    return os.urandom(12).hex()
