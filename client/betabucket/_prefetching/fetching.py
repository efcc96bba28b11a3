"""One fetch of decisions for many contexts."""

import numpy as np

from betabucket._operations.handle import Handle
from betabucket._operations.parts import send_in_parts
from betabucket._prefetching.orders import Choice, ContextKey, contexts_of
from betabucket._transport.steps import Operation
from betabucket._wire.contexts import context_columns
from betabucket._wire.name_lists import SharedList
from betabucket.decisions import Decision, DecisionBatch
from betabucket.v1 import bandit_service_pb2 as api


def fetch(
    bandit: Handle,
    sizes: dict[ContextKey, int],
    choice: Choice,
    max_age: float,
    probabilities: bool,
) -> Operation[tuple[list[api.PrefetchResponse], list[list[Decision]]]]:
    """Return the replies, and so many decisions for each context: fewer if the server declined."""
    distinct = context_columns(contexts_of(list(sizes)), bandit.buckets)
    rows = _interleaved(list(sizes.values()))

    def build(part: slice) -> api.PrefetchRequest:
        request = api.PrefetchRequest(
            bandit=bandit.name, max_age=max_age, probabilities=probabilities
        )
        distinct.take(rows[part]).write(request.contexts)
        for field, names in choice._asdict().items():
            if names is not None:
                SharedList(list(names)).write(getattr(request, field), part)
        return request

    def send(request: api.PrefetchRequest) -> Operation[api.PrefetchResponse]:
        return bandit.session.background.call(request, api.PrefetchResponse)

    parts = yield from send_in_parts(build, send, len(rows))
    by_context: list[list[Decision]] = [[] for _ in sizes]
    if all(reply.HasField("decisions") for _, reply in parts):
        owners = iter(rows)
        for request, reply in parts:
            batch = DecisionBatch(reply.decisions, request.contexts.segments)
            for decision, owner in zip(batch, owners, strict=False):
                by_context[owner].append(decision)
    return [reply for _, reply in parts], by_context


def _interleaved(sizes: list[int]) -> list[int]:
    """Each context's number, so many times, spread evenly: the cap sees them as requests come."""
    places = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
    numbers = np.repeat(np.arange(len(sizes)), sizes)
    rows: list[int] = numbers[np.argsort(places, kind="stable")].tolist()
    return rows
