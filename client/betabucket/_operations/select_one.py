"""A single decision, merged with any others that are asked for at the same time."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from betabucket._operations.deciding import NO_ANSWER, decide
from betabucket._operations.handle import Handle
from betabucket._transport.merging import Answers
from betabucket._transport.session import Session
from betabucket._transport.steps import Operation
from betabucket._wire import columns, scalars
from betabucket._wire.contexts import Context, ContextColumns, features_of, segment_of
from betabucket._wire.name_lists import Names, RowLists
from betabucket.buckets import Segments
from betabucket.decisions import Decision, DecisionBatch
from betabucket.v1 import bandit_service_pb2 as api


def select(
    bandit: Handle,
    /,
    context: Context = None,
    *,
    candidates: Names | None = None,
    exclude: Names | None = None,
    unit: scalars.Key | None = None,
    probabilities: bool = False,
    fallback: str | None = None,
    timeout: scalars.Duration | None = None,
) -> Operation[Decision]:
    """Choose an arm for a context: a segment's name, or a dict of features.

    The choice is among `candidates`, if given, and never in `exclude`. `unit`, such as a user id,
    is always in the control group or never in it, and under `sticky_for` keeps its decision. If
    the server cannot answer within `timeout`, the decision is the `fallback` arm, where there is
    one, and is never learned from. With `probabilities`, it has the `probability` that it had.
    """
    if isinstance(bandit.buckets, Segments):
        request = api.SelectRequest(bandit=bandit.name, segment=segment_of(context))
    else:
        texts, numbers = features_of(context, bandit.buckets)
        request = api.SelectRequest(bandit=bandit.name, features=texts, numbers=numbers)
    if candidates is not None:
        request.candidates.SetInParent()
        request.candidates.names.extend(columns.name_list(candidates, "candidates"))
    if exclude is not None:
        request.exclude.extend(columns.name_list(exclude, "exclude"))
    if unit is not None:
        request.unit = scalars.key(unit, "unit")
    if probabilities:
        request.probabilities = True
    if fallback is not None:
        scalars.name(fallback, "fallback")

    # In a batch, either every row has candidates or none has; and so for probabilities.
    kind = "select", bandit.name, candidates is None, bool(probabilities)
    merger = bandit.session.merger(kind, _alone, _together)
    try:
        return (yield from merger.ask(request, bandit.session.allowed(timeout)))
    except NO_ANSWER:
        if fallback is None:
            raise
        return Decision(fallback, bucket=None, id=None, explored=False, fell_back=True)


def _alone(session: Session, request: api.SelectRequest, deadline: float) -> Operation[Decision]:
    reply = yield from decide(session, request, api.SelectResponse, deadline)
    bucket = reply.segment or (reply.hash_bucket if reply.HasField("hash_bucket") else None)
    arm, id, probability = reply.arm or None, reply.id or None, reply.probability or None
    return Decision(arm, bucket, id, reply.explored, reply.over_cap, False, probability)


def _together(
    session: Session, rows: list[api.SelectRequest], deadline: float
) -> Operation[Answers[Decision]]:
    request = _as_batch(rows)
    reply = yield from decide(session, request, api.SelectBatchResponse, deadline)

    def withdraw(row: int) -> None:
        session.withdrawals.add(request.bandit, request.request_id, [row])

    decisions = DecisionBatch(reply.decisions, request.contexts.segments)
    return Answers(list(decisions), withdraw if reply.withdrawable else None)


def _as_batch(rows: list[api.SelectRequest]) -> api.SelectBatchRequest:
    request = api.SelectBatchRequest(bandit=rows[0].bandit, probabilities=rows[0].probabilities)
    if any(segments := [row.segment for row in rows]):
        contexts = ContextColumns(len(rows), segments)
    else:
        texts = _as_columns([row.features for row in rows], "")
        numbers = _as_columns([row.numbers for row in rows], math.nan)
        arrays = {name: np.array(column) for name, column in numbers.items()}
        contexts = ContextColumns(len(rows), features=texts, numbers=arrays)
    contexts.write(request.contexts)
    if rows[0].HasField("candidates"):
        RowLists([row.candidates.names[:] for row in rows]).write(request.candidates, slice(None))
    if any(excluded := [row.exclude[:] for row in rows]):
        RowLists(excluded).write(request.exclude, slice(None))
    if any(units := [row.unit for row in rows]):
        request.units.extend(units)
    return request


def _as_columns(rows: Sequence[Mapping[str, Any]], missing: Any) -> dict[str, list[Any]]:
    return {name: [row.get(name, missing) for row in rows] for name in set().union(*rows)}
