"""Methods that make decisions, and take them back."""

import numpy as np

from betabucket.v1 import bandit_service_pb2 as api
from betabucket_server.model import limits
from betabucket_server.model.arrays.types import NO_INTS
from betabucket_server.model.errors import Invalid
from betabucket_server.rpc.messages import one_row, replies, requests
from betabucket_server.rpc.messages.requests import check_features, check_names
from betabucket_server.rpc.methods.table import Role, method
from betabucket_server.service.columns import NameLists, check_rows
from betabucket_server.service.deciding import explaining, exposures, reranking, selecting
from betabucket_server.service.deciding.batch import Batch
from betabucket_server.service.registry import Registry


@method(
    "Select",
    Role.SERVE,
    lane="select",
    sizes={"features": check_features, "numbers": check_features, "exclude": check_names},
    merge_key=one_row.select_key,
)
def select(registry: Registry, rows: list[api.SelectRequest]) -> list[api.SelectResponse]:
    served = selecting.select(
        registry.get(rows[0].bandit),
        one_row.batch(rows),
        one_row.candidates(rows),
        one_row.excluded(rows),
    )
    assert served is not None
    return one_row.decisions(served)


@method("SelectBatch", Role.SERVE, lane="select", sizes={"units": check_rows})
def select_batch(registry: Registry, request: api.SelectBatchRequest) -> api.SelectBatchResponse:
    batch = requests.batch(request)
    batch.probabilities = request.probabilities
    served = selecting.select(
        registry.get(request.bandit),
        batch,
        requests.name_lists(request, "candidates"),
        requests.name_lists(request, "exclude"),
        request.top if request.HasField("top") else None,
    )
    reply = api.SelectBatchResponse()
    if served is not None:
        reply.withdrawable, reply.sticky = served.withdrawable, served.sticky
        replies.write_decisions(reply.decisions, served, batch.contexts)
    return reply


# There is a score for each item, and the refusal of too many items says how many rows would fit.
@method("RerankBatch", Role.SERVE, lane="select", sizes={"units": check_rows})
def rerank_batch(registry: Registry, request: api.RerankBatchRequest) -> api.RerankBatchResponse:
    live, batch = registry.get(request.bandit), requests.batch(request)
    items = requests.name_lists(request, "items") or NameLists("items", (), NO_INTS)
    if request.HasField("slot") and not (request.HasField("weight") or request.scores):
        reranked = reranking.fill_slot(live, batch, items, request.slot)
    elif request.HasField("weight") and not request.HasField("slot"):
        scores = np.array(request.scores, np.float64)
        reranked = reranking.rescore(live, batch, items, scores, request.weight)
    else:
        raise Invalid("slot", "give either a slot, or scores and a weight")
    reply = api.RerankBatchResponse()
    if reranked is not None:
        reply.withdrawable = reranked.withdrawable
        reply.positions.extend(reranked.selection.places.tolist())
        replies.write_decisions(reply.decisions, reranked, batch.contexts)
    return reply


@method(
    "AssignBatch",
    Role.SERVE,
    lane="select",
    sizes=dict.fromkeys(["arms", "probabilities"], check_rows),
)
def assign_batch(registry: Registry, request: api.AssignBatchRequest) -> api.AssignBatchResponse:
    contexts = requests.contexts(request.contexts)
    batch = Batch(contexts, None, request.request_id, request.validate_only, probabilities=True)
    stated = np.array(request.probabilities, np.float64) if request.probabilities else None
    served = selecting.assign(registry.get(request.bandit), batch, request.arms[:], stated)
    reply = api.AssignBatchResponse()
    if served is not None:
        reply.withdrawable = served.withdrawable
        replies.write_decisions(reply.decisions, served, contexts)
    return reply


@method("Withdraw", Role.SERVE, lane="update", sizes={"withdrawals": check_rows})
def withdraw(registry: Registry, request: api.WithdrawRequest) -> api.WithdrawResponse:
    rows = sum(len(each.rows) for each in request.withdrawals)
    limits.within("rows", rows, limits.LISTED_NAMES, "rows", "send fewer at a time")
    withdrawals = [(each.request_id, each.rows[:]) for each in request.withdrawals]
    exposures.withdraw(registry.get(request.bandit), withdrawals)
    return api.WithdrawResponse()


@method("Explain", Role.READ)
def explain(registry: Registry, request: api.ExplainRequest) -> api.ExplainResponse:
    fields = explaining.explain(registry.get_fresh(request.bandit), request.id)._asdict()
    fields["state"] = f"DECISION_STATE_{fields['state'].name}"
    return api.ExplainResponse(**fields)


@method("FindBuckets", Role.READ)
def find_buckets(registry: Registry, request: api.FindBucketsRequest) -> api.FindBucketsResponse:
    contexts = requests.contexts(request.contexts)
    located = selecting.find_buckets(registry.get(request.bandit), contexts)
    if located.segments is None:
        return api.FindBucketsResponse(hash_buckets=located.numbers.tolist())
    return api.FindBucketsResponse(segments=located.segments)
