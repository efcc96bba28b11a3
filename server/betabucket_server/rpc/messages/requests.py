"""Reads the parts of requests into the service's terms.

The table of methods bounds a request's own repeated fields. Those of the messages inside it are
bounded here, before any of them becomes Python objects.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1 import types_pb2 as wire
from betabucket_server.model import limits
from betabucket_server.model.arrays.types import NO_INTS
from betabucket_server.model.buckets import Buckets, Hashed, Segments
from betabucket_server.model.errors import Invalid, quoted, require_length
from betabucket_server.model.format.records import ArmState
from betabucket_server.service.columns import Contexts, NameLists, check_rows
from betabucket_server.service.selecting import Batch


def check_names(field: str, count: int) -> None:
    limits.within(field, count, limits.LISTED_NAMES, "names", "send fewer at a time")


def check_features(field: str, count: int) -> None:
    limits.within(field, count, limits.FEATURES, "features", "send the declared ones")


def _names(field: str, values: Any) -> list[str]:
    check_names(field, len(values))
    texts: list[str] = values[:]
    return texts


def contexts(message: wire.Contexts) -> Contexts:
    segments, features, buckets = message.segments, message.features, message.hash_buckets
    if bool(segments) + bool(features) + bool(buckets) > 1:
        raise Invalid("contexts", "give only one of segments, features and hash_buckets")
    rows = len(features[0].values if features else segments or buckets)
    if rows and message.rows:
        require_length("contexts", rows, message.rows)
    rows = rows or message.rows
    check_rows("contexts", rows)
    if buckets:
        return Contexts(rows, hash_buckets=np.array(buckets, np.int64))
    if not features:
        return Contexts(rows, segments[:])
    check_features("features", len(features))
    columns: dict[str, Sequence[str]] = {}
    for feature in features:
        if feature.name in columns:
            raise Invalid("features", f"{quoted(feature.name)} has two columns; give it one")
        check_rows("features", len(feature.values))
        columns[feature.name] = feature.values[:]
    return Contexts(rows, features=columns)


def batch(request: Any) -> Batch:
    """The fields that SelectBatchRequest and RerankBatchRequest share."""
    units = request.units[:] or None
    return Batch(contexts(request.contexts), units, request.request_id, request.validate_only)


def batch_of_one(request: api.SelectRequest) -> Batch:
    row = Contexts(1, [request.segment] if request.segment else ())
    if features := request.features:
        if request.segment:
            raise Invalid("segment", "give only one of segment and features")
        row.features = {name: [features[name]] for name in features}
    return Batch(row, [request.unit] if request.unit else None, request.request_id)


def shared_list(field: str, values: Any) -> NameLists | None:
    return NameLists(field, values[:], NO_INTS) if values else None


def name_lists(request: Any, field: str) -> NameLists | None:
    if not request.HasField(field):
        return None
    message: wire.NameLists = getattr(request, field)
    check_rows(field, len(message.lengths))
    lengths = np.array(message.lengths, np.int64) if message.lengths else NO_INTS
    lists = NameLists(field, (), lengths)
    lists.check_size(max(len(message.names), len(message.indexes)), len(lengths))
    lists.names = message.names[:]
    if message.indexes:
        lists.indexes = np.array(message.indexes, np.int64)
    return lists


def buckets(message: wire.Buckets) -> Buckets:
    if message.HasField("hashed"):
        hashed = message.hashed
        return Hashed.declare(_names("features", hashed.features), hashed.count, hashed.seed)
    segments = message.segments
    return Segments.declare(_names("segments", segments.names), segments.other or None)


def arm_state(state: int) -> ArmState:
    if state not in (ArmState.ACTIVE, ArmState.PAUSED, ArmState.RETIRED):
        raise Invalid("state", "use ARM_STATE_ACTIVE, ARM_STATE_PAUSED or ARM_STATE_RETIRED")
    return ArmState(state)
