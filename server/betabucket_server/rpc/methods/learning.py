"""Methods that report outcomes, and read what was learned from them."""

from operator import attrgetter

import numpy as np

from betabucket.v1 import bandit_service_pb2 as api
from betabucket_server.model.arrays.types import NO_FLAGS, NO_FLOATS, Floats
from betabucket_server.rpc.messages import replies, requests
from betabucket_server.rpc.messages.packing import put_integers
from betabucket_server.rpc.methods.table import Role, method
from betabucket_server.service import reading
from betabucket_server.service.checkpoints import checkpoint
from betabucket_server.service.columns import check_rows
from betabucket_server.service.learning import updating
from betabucket_server.service.learning.value_checks import RecordedValues
from betabucket_server.service.registry import Registry


@method("Update", Role.SERVE, lane="update", merge_key=attrgetter("bandit"))
def update(registry: Registry, rows: list[api.UpdateRequest]) -> list[api.UpdateResponse]:
    times, stamped = [row.occurred_at for row in rows], [row.stamped for row in rows]
    statuses = updating.update(
        registry.get(rows[0].bandit),
        [row.id for row in rows],
        np.array([row.reward for row in rows]),
        np.array(times) if any(times) else NO_FLOATS,
        np.array(stamped) if any(stamped) else NO_FLAGS,
        _values_of(rows),
    )
    return [api.UpdateResponse(status=status) for status in statuses.tolist()]


def _values_of(rows: list[api.UpdateRequest]) -> Floats:
    if not any(row.HasField("value") for row in rows):
        return NO_FLOATS
    return np.array([row.value if row.HasField("value") else np.nan for row in rows])


@method(
    "UpdateBatch",
    Role.SERVE,
    lane="update",
    sizes=dict.fromkeys(["ids", "rewards", "occurred_at", "stamped", "values"], check_rows),
)
def update_batch(registry: Registry, request: api.UpdateBatchRequest) -> api.UpdateBatchResponse:
    statuses = updating.update(
        registry.get(request.bandit),
        request.ids[:],
        np.array(request.rewards, np.float64),
        np.array(request.occurred_at, np.float64),
        np.array(request.stamped, np.bool_),
        np.array(request.values, np.float64) if request.values else NO_FLOATS,
    )
    reply = api.UpdateBatchResponse()
    put_integers(reply, "statuses", statuses.astype(np.int64))
    return reply


@method("Retract", Role.SERVE, lane="update", sizes={"ids": check_rows})
def retract(registry: Registry, request: api.RetractRequest) -> api.RetractResponse:
    statuses = updating.retract(registry.get(request.bandit), request.ids[:])
    reply = api.RetractResponse()
    put_integers(reply, "statuses", statuses.astype(np.int64))
    return reply


_RECORDED = ["arms", "trials", "successes", "occurred_at", "squares", *RecordedValues._fields]


@method("Record", Role.ADMIN, sizes=dict.fromkeys(_RECORDED, check_rows))
def record(registry: Registry, request: api.RecordRequest) -> api.RecordResponse:
    is_new, refused_rows = _record(registry, request)
    return api.RecordResponse(duplicate=not is_new, refused_rows=refused_rows.tolist())


@method("UndoRecord", Role.ADMIN)
def undo_record(registry: Registry, request: api.UndoRecordRequest) -> api.UndoRecordResponse:
    for column in _RECORDED:
        check_rows(column, len(getattr(request.record, column)))
    return api.UndoRecordResponse(duplicate=not _record(registry, request.record, undo=True).is_new)


def _record(
    registry: Registry, request: api.RecordRequest, undo: bool = False
) -> updating.Recording:
    return updating.record(
        registry.get(request.bandit),
        requests.contexts(request.contexts),
        request.arms[:],
        (
            np.array(request.trials, np.float64),
            np.array(request.successes, np.float64),
        ),
        request.key,
        occurred_at=np.array(request.occurred_at, np.float64),
        squares=np.array(request.squares, np.float64),
        values=RecordedValues._make(
            np.array(getattr(request, name), np.float64) for name in RecordedValues._fields
        ),
        keep_key=request.keep_key,
        allow_partial=request.allow_partial,
        validate_only=request.validate_only,
        undo=undo,
    )


@method("ListPosteriors", Role.READ)
def list_posteriors(
    registry: Registry, request: api.ListPosteriorsRequest
) -> api.ListPosteriorsResponse:
    checkpoint()  # A page of cells is long work, though its request is small.
    live, paging = registry.get(request.bandit), (request.page_size, request.page_token)
    if request.HasField("context"):
        listing = reading.bucket_posteriors(live, requests.contexts(request.context), *paging)
    else:
        listing = reading.all_posteriors(live, *paging)
    return replies.posteriors(listing)
