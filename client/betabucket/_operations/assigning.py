"""Decisions for arms that the caller chose."""

import time
from collections.abc import Iterable, Sequence

from betabucket._operations.deciding import decide, decide_in_parts
from betabucket._operations.handle import Handle
from betabucket._operations.parts import PART_ROWS
from betabucket._transport.steps import Operation
from betabucket._wire import columns, scalars
from betabucket._wire.contexts import Context, Contexts, context_columns
from betabucket.decisions import Decision, DecisionBatch
from betabucket.errors import ServerError, UnavailableError
from betabucket.v1 import bandit_service_pb2 as api


def assign(
    bandit: Handle,
    /,
    context: Context,
    arm: str,
    *,
    fallback: str | None = None,
    timeout: scalars.Duration | None = None,
) -> Operation[Decision]:
    """A decision for an arm of your choosing: a pinned story, or what another system showed.

    It is updated and learned from like any other, but stays out of lift. The arm may be in any
    state. `fallback` and `timeout` are as in `select`.
    """
    request = api.AssignBatchRequest(bandit=bandit.name, arms=[scalars.name(arm, "arm")])
    context_columns([context], bandit.buckets).write(request.contexts)
    if fallback is not None:
        scalars.name(fallback, "fallback")
    deadline = time.monotonic() + bandit.session.allowed(timeout)
    try:
        reply = yield from decide(bandit.session, request, api.AssignBatchResponse, deadline)
    except (UnavailableError, ServerError):
        if fallback is None:
            raise
        return Decision(fallback, bucket=None, id=None, explored=False, fell_back=True)
    return _assigned(reply, request.contexts.segments)[0]


def assign_batch(
    bandit: Handle, /, contexts: Contexts, arms: Iterable[str] | str
) -> Operation[DecisionBatch]:
    """`assign` for each row, of any number. `arms` is a column, or one arm for all."""
    batch = context_columns(contexts, bandit.buckets)
    names = [arms] * batch.rows if isinstance(arms, str) else columns.names(arms, "arms")
    columns.check_rows(names, "arms", batch.rows)

    def build(part: slice) -> api.AssignBatchRequest:
        request = api.AssignBatchRequest(bandit=bandit.name, arms=names[part])
        batch.write(request.contexts, part)
        return request

    reply, segments = yield from decide_in_parts(
        bandit.session, build, api.AssignBatchResponse, batch.rows, PART_ROWS
    )
    return _assigned(reply, segments)


def _assigned(reply: api.AssignBatchResponse, segments: Sequence[str]) -> DecisionBatch:
    decisions = DecisionBatch(reply.decisions, segments)
    decisions.explored = [False] * len(decisions)
    return decisions
