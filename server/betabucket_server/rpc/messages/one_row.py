"""One-row requests that are answered together: which may be, their columns, and their replies.

A call that comes alone is a list of one, on the same code.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from betabucket.v1 import bandit_service_pb2 as api
from betabucket_server.model.arrays.types import NO_INTS
from betabucket_server.model.errors import Invalid
from betabucket_server.rpc.messages.requests import name_lists
from betabucket_server.service.columns import Contexts, NameLists
from betabucket_server.service.deciding.batch import Batch, Served

Selects = Sequence[api.SelectRequest]


def select_key(request: api.SelectRequest) -> Hashable | None:
    """All that a batch has once for all its rows, and so all that its requests must agree on."""
    if request.request_id:  # Withdraw knows a whole batch by one id.
        return None
    has_candidates = request.HasField("candidates")
    if has_candidates and (request.candidates.lengths or request.candidates.indexes):
        return None
    features, numbers = request.features, request.numbers
    columns = (frozenset(features), frozenset(numbers)) if features or numbers else None
    return request.bandit, has_candidates, columns, bool(request.unit), request.probabilities


def batch(rows: Selects) -> Batch:
    segments, units = [row.segment for row in rows], [row.unit for row in rows]
    contexts = Contexts(len(rows), segments if any(segments) else ())
    features, numbers = rows[0].features, rows[0].numbers
    if features or numbers:
        if contexts.segments:
            raise Invalid("segment", "give only one of segment and features")
        contexts.features = {name: [row.features[name] for row in rows] for name in features}
        contexts.numbers = {name: np.array([row.numbers[name] for row in rows]) for name in numbers}
    request_id, wanted = rows[0].request_id, rows[0].probabilities
    return Batch(contexts, units if any(units) else None, request_id, probabilities=wanted)


def candidates(rows: Selects) -> NameLists | None:
    if len(rows) == 1 or not rows[0].HasField("candidates"):
        return name_lists(rows[0], "candidates")
    return _lists("candidates", [row.candidates.names for row in rows])


def excluded(rows: Selects) -> NameLists | None:
    lists = [row.exclude for row in rows]
    return _lists("exclude", lists) if any(lists) else None


def _lists(field: str, lists: Sequence[Sequence[str]]) -> NameLists:
    lengths = np.array([len(each) for each in lists], np.int64) if len(lists) > 1 else NO_INTS
    return NameLists(field, [name for each in lists for name in each[:]], lengths)


def decisions(served: Served) -> list[api.SelectResponse]:
    selection, located = served.selection, served.located
    ids, width = selection.ids.tobytes().decode(), selection.ids.shape[1]
    replies = []
    for row, arm in enumerate(selection.decisions["arm"].tolist()):
        reply = api.SelectResponse()
        reply.arm, reply.explored = selection.arm_names[arm], True
        reply.id = ids[row * width : (row + 1) * width].rstrip("\0")
        reply.sticky = served.sticky
        if located.segments is not None:
            reply.segment = located.segments[row]
        elif located.codes is None:
            reply.hash_bucket = located.numbers.item(row)
        replies.append(reply)
    if served.probabilities is not None:
        for reply, probability in zip(replies, served.probabilities.tolist(), strict=True):
            reply.probability = probability
    for row in served.void_ids().tolist():
        replies[row].id = ""
    for row in selection.control_rows().tolist():
        replies[row].explored = False
    for row in selection.over_cap().tolist():
        replies[row].over_cap = True
    return replies
