"""Reads replies into the public dataclasses, whose fields have the same names as the proto's."""

import functools
import math
from collections.abc import Callable
from dataclasses import is_dataclass
from operator import attrgetter
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from betabucket.analysis import BucketStatus, Cell, CellRows
from betabucket.arms import ArmState
from betabucket.buckets import Bucket
from betabucket.prior import Prior, read_prior
from betabucket.settings import BanditInfo, enum_words, read_info
from betabucket.v1 import analysis_service_pb2 as api
from betabucket.v1 import types_pb2 as types

Record = TypeVar("Record")

_STATUSES = enum_words(api.BucketStatus.DESCRIPTOR)
_ARM_STATES = enum_words(types.ArmState.DESCRIPTOR)


def read(kind: type[Record], message: object) -> Record:
    record: Record = _converter(kind)(message)  # type: ignore[arg-type]
    return record


def _read_cells(cells: api.CellFigures) -> CellRows:
    buckets = np.array([*cells.segments, *cells.hash_buckets], object)
    columns: dict[str, Any] = {
        "bucket": np.repeat(buckets, np.array(cells.lengths, np.int64)),
        "arm": np.array(cells.arms[:], object),
    }
    for name, kind in get_type_hints(Cell).items():
        if hasattr(cells, name) and (cells.total_value or name not in Cell._field_defaults):
            column = np.array(getattr(cells, name), np.float64)
            whole = kind is int and not np.isnan(column).any()
            columns[name] = np.rint(column).astype(np.int64) if whole else column
    columns["rate"] = columns["alpha"] / (columns["alpha"] + columns["beta"])
    return CellRows(columns)


@functools.cache
def _read_status(status: int) -> BucketStatus:
    """A status that only a newer server knows is read as the one that claims the least."""
    return BucketStatus(_STATUSES.get(status, BucketStatus.LEARNING))


_SPECIAL: dict[Any, Callable[[Any], Any]] = {
    ArmState: lambda state: ArmState(_ARM_STATES[state]),
    BanditInfo: read_info,
    BucketStatus: _read_status,
    CellRows: _read_cells,
    Prior: read_prior,
    dict[str, str]: dict,
    int: lambda count: count if math.isnan(count) else round(count),
}


@functools.cache
def _converter(kind: Any) -> Callable[[Any], Any]:
    if kind in _SPECIAL:
        return _SPECIAL[kind]
    if get_origin(kind) is list:
        convert = _converter(get_args(kind)[0])
        return lambda values: [convert(value) for value in values]
    if not is_dataclass(kind):
        return lambda value: value
    make: Any = kind
    getters = [(name, _getter(name, hint)) for name, hint in get_type_hints(kind).items()]
    return lambda message: make(**{name: get(message) for name, get in getters})


def _getter(name: str, kind: Any) -> Callable[[Any], Any]:
    if kind in (str, float, bool):
        return attrgetter(name)
    if kind == Bucket:
        return lambda message: getattr(message, message.WhichOneof(name))
    if type(None) in get_args(kind):
        convert = _converter(get_args(kind)[0])
        return lambda message: convert(getattr(message, name)) if message.HasField(name) else None
    convert = _converter(kind)
    return lambda message: convert(getattr(message, name))
