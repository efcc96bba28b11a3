"""Decisions for arms that the caller chose."""

from collections.abc import Iterable

from betabucket._operations.deciding import NO_ANSWER, decide_in_parts
from betabucket._operations.handle import Handle
from betabucket._operations.parts import PART_ROWS
from betabucket._transport.steps import Operation
from betabucket._wire import columns, scalars
from betabucket._wire.contexts import Context, Contexts, context_columns
from betabucket.decisions import Decision, DecisionBatch
from betabucket.v1 import bandit_service_pb2 as api


def assign(
    bandit: Handle,
    /,
    context: Context,
    arm: str,
    *,
    probability: float | None = None,
    fallback: str | None = None,
    timeout: scalars.Duration | None = None,
) -> Operation[Decision]:
    """A decision for an arm of your choosing: a pinned story, or what another system showed.

    It is updated and learned from like any other, but stays out of lift. The arm may be in any
    state. If you chose it at random, give its `probability`, for the decision log.
    `fallback` and `timeout` are as in `select`.
    """
    arms = [scalars.name(arm, "arm")]
    chance = None if probability is None else scalars.number(probability, "probability")
    if fallback is not None:
        scalars.name(fallback, "fallback")
    try:
        batch = assign_batch(bandit, [context], arms, probabilities=chance, timeout=timeout)
        return (yield from batch)[0]
    except NO_ANSWER:
        if fallback is None:
            raise
        return Decision(fallback, bucket=None, id=None, explored=False, fell_back=True)


def assign_batch(
    bandit: Handle,
    /,
    contexts: Contexts,
    arms: Iterable[str] | str,
    *,
    probabilities: Iterable[float] | float | None = None,
    timeout: scalars.Duration | None = None,
) -> Operation[DecisionBatch]:
    """`assign` for each row, of any number. `arms` and `probabilities` may be one for all."""
    batch = context_columns(contexts, bandit.buckets)
    names = [arms] * batch.rows if isinstance(arms, str) else columns.names(arms, "arms")
    columns.check_rows(names, "arms", batch.rows)
    stated = (
        None
        if probabilities is None
        else columns.numbers(probabilities, "probabilities", batch.rows)
    )

    def build(part: slice) -> api.AssignBatchRequest:
        request = api.AssignBatchRequest(bandit=bandit.name, arms=names[part])
        batch.write(request.contexts, part)
        if stated is not None:
            columns.put_doubles(request, "probabilities", stated[part])
        return request

    reply, segments = yield from decide_in_parts(
        bandit.session, build, api.AssignBatchResponse, batch.rows, PART_ROWS, timeout
    )
    decisions = DecisionBatch(reply.decisions, segments)
    decisions.explored = [False] * len(decisions)
    return decisions
