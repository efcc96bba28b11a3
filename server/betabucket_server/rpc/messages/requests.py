"""Reads the parts of requests into the service's terms.

The table of methods bounds a request's own repeated fields. Those of the messages inside it are
bounded here, before any of them becomes Python objects.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from betabucket.v1 import types_pb2 as wire
from betabucket_server.model import limits
from betabucket_server.model.arrays.types import NO_INTS, Floats
from betabucket_server.model.buckets import Buckets, Features, Hashed, Segments
from betabucket_server.model.errors import Invalid, quoted, require_length
from betabucket_server.model.format.records import ArmState
from betabucket_server.service.columns import Contexts, NameLists, check_rows
from betabucket_server.service.deciding.batch import Batch


def binary_parser(descriptor: Any) -> Callable[[bytes], Message]:
    from_bytes = GetMessageClass(descriptor).FromString

    def parse(payload: bytes) -> Message:
        try:
            return from_bytes(payload)
        except DecodeError:
            raise Invalid("request", f"it is not a {descriptor.name}") from None

    return parse


def check_names(field: str, count: int) -> None:
    limits.within(field, count, limits.LISTED_NAMES, "names", "send fewer at a time")


def check_features(field: str, count: int) -> None:
    """There is room for as many again that the bandit has dropped."""
    limits.within(field, count, 2 * limits.FEATURES, "features", "send the declared ones")


def _names(field: str, values: Any) -> list[str]:
    check_names(field, len(values))
    texts: list[str] = values[:]
    return texts


def contexts(message: wire.Contexts) -> Contexts:
    segments, features, buckets = message.segments, message.features, message.hash_buckets
    if bool(segments) + bool(features) + bool(buckets) > 1:
        raise Invalid("contexts", "give only one of segments, features and hash_buckets")
    rows = len((features[0].values or features[0].numbers) if features else segments or buckets)
    if rows and message.rows:
        require_length("contexts", rows, message.rows)
    rows = rows or message.rows
    check_rows("contexts", rows)
    if buckets:
        return Contexts(rows, hash_buckets=np.array(buckets, np.int64))
    if not features:
        return Contexts(rows, segments[:])
    texts, numbers = feature_columns(features)
    for name, column in (*texts.items(), *numbers.items()):  # even one that the bandit has dropped
        require_length(f"features.{name}", len(column), rows)
    return Contexts(rows, features=texts, numbers=numbers)


def feature_columns(features: Any) -> tuple[dict[str, Sequence[str]], dict[str, Floats]]:
    check_features("features", len(features))
    texts: dict[str, Sequence[str]] = {}
    numbers: dict[str, Floats] = {}
    for feature in features:
        name, values, floats = feature.name, feature.values, feature.numbers
        if name in texts or name in numbers:
            raise Invalid("features", f"{quoted(name)} has two columns; give it one")
        check_rows("features", max(len(values), len(floats)))
        if floats:
            numbers[name] = np.array(floats, np.float64)
        if values or not floats:
            texts[name] = values[:]
    return texts, numbers


def batch(request: Any) -> Batch:
    """The fields that SelectBatchRequest and RerankBatchRequest share."""
    units = request.units[:] or None
    return Batch(contexts(request.contexts), units, request.request_id, request.validate_only)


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
    if message.HasField("features"):
        features = message.features
        return Features.declare(
            _names("features", features.names), _names("features", features.numbers)
        )
    segments = message.segments
    return Segments.declare(_names("segments", segments.names), segments.other or None)


def arm_state(state: int) -> ArmState:
    if state not in (ArmState.ACTIVE, ArmState.PAUSED, ArmState.RETIRED):
        raise Invalid("state", "use ARM_STATE_ACTIVE, ARM_STATE_PAUSED or ARM_STATE_RETIRED")
    return ArmState(state)
