"""Contexts, in the shapes that callers hold them, as the columns that the bandit takes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from betabucket._wire import columns, scalars
from betabucket._wire.scalars import refusal, unfit
from betabucket.buckets import Buckets, Hashed
from betabucket.v1 import types_pb2 as types

Context: TypeAlias = scalars.Key | Mapping[str, Any] | None
"""A segment's name, or features by name."""

Contexts: TypeAlias = Iterable[Context] | Mapping[str, Iterable[Any]]
"""A context for each row, a dict of feature columns, or a DataFrame."""

_NOT_HASHED = "this bandit has segments, not features; give segment names"


@dataclass(frozen=True)
class ContextColumns:
    rows: int
    segments: list[str] = field(default_factory=list)
    features: dict[str, list[str]] = field(default_factory=dict)
    hash_buckets: list[int] = field(default_factory=list)

    def write(self, message: types.Contexts, part: slice = slice(None)) -> None:
        message.rows = len(range(self.rows)[part])
        message.segments.extend(self.segments[part])
        message.hash_buckets.extend(self.hash_buckets[part])
        for name, values in self.features.items():
            message.features.add(name=name, values=values[part])


def segment_of(context: object) -> str:
    if type(context) is not str and isinstance(context, Mapping):
        raise refusal("context", _NOT_HASHED)
    return scalars.text(context, "context")


def features_of(context: object, buckets: Hashed) -> dict[str, str]:
    given = _as_features(context, buckets, "context")
    return {name: scalars.text(value, name) for name, value in given.items()}


def context_columns(contexts: Any, buckets: Buckets, *, by_number: bool = False) -> ContextColumns:
    """`by_number` lets a hashed bandit's contexts be the numbers of its buckets."""
    is_table = isinstance(contexts, Mapping) or hasattr(contexts, "columns")
    if isinstance(buckets, Hashed):
        if is_table:
            return _from_table(contexts, buckets)
        rows = columns.as_list(contexts, "contexts")
        if by_number and rows and isinstance(rows[0], int | np.integer):
            return ContextColumns(len(rows), hash_buckets=_bucket_numbers(rows))
        return _from_rows(rows, buckets)
    if is_table:
        raise refusal("contexts", _NOT_HASHED)
    segments = columns.texts(contexts, "contexts")
    return ContextColumns(len(segments), segments)


def _from_table(table: Any, buckets: Hashed) -> ContextColumns:
    names = list(getattr(table, "columns", table))
    _check_declared(names, buckets, "contexts")
    features = {name: columns.texts(table[name], name) for name in names}
    rows = len(features[names[0]]) if names else len(table)
    for name, values in features.items():
        columns.check_rows(values, name, rows)
    return ContextColumns(rows, features=features)


def _from_rows(rows: list[Any], buckets: Hashed) -> ContextColumns:
    if set(map(type, rows)) != {dict} or not set().union(*rows).issubset(buckets.features):
        rows = columns.each(lambda row, field: _as_features(row, buckets, field), rows, "contexts")
    table = {name: [row.get(name, "") for row in rows] for name in buckets.features}
    return _from_table(table, buckets)


def _bucket_numbers(rows: list[Any]) -> list[int]:
    if set(map(type, rows)) == {int} and min(rows) >= 0 and max(rows) < 2**32:
        return rows
    return columns.each(scalars.whole, rows, "contexts")


def _as_features(context: Any, buckets: Hashed, field: str) -> dict[str, Any]:
    if context is None:
        return {}
    if not hasattr(context, "keys"):
        raise unfit(field, context, f"a dict of the features {', '.join(buckets.features)}")
    features = dict(context)
    _check_declared(features, buckets, field)
    return features


def _check_declared(names: Collection[object], buckets: Hashed, field: str) -> None:
    for name in names:
        if name not in buckets.features:
            raise unfit(field, name, f"one of the features {', '.join(buckets.features)}")
