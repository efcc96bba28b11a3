"""Contexts, in the shapes that callers hold them, as the columns that the bandit takes."""

from collections.abc import Callable, Iterable, Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from betabucket._wire import columns, scalars
from betabucket._wire.containers import is_table
from betabucket._wire.nesting import as_columns, flat_row, flat_table
from betabucket._wire.scalars import refusal, unfit
from betabucket.buckets import Buckets, Features, Hashed, Segments
from betabucket.errors import InvalidRequestError
from betabucket.v1 import types_pb2 as types

Context: TypeAlias = scalars.Key | Mapping[str, Any] | None
"""A segment's name, or features by name."""

Contexts: TypeAlias = Iterable[Context] | Mapping[str, Iterable[Any]]
"""A context for each row, a dict of feature columns, or a table of pandas, Polars or Arrow."""

Text = TypeVar("Text")
Number = TypeVar("Number")

_NO_FEATURES = "this bandit has segments, not features; give segment names"


@dataclass(frozen=True)
class ContextColumns:
    rows: int
    segments: list[str] = field(default_factory=list)
    features: dict[str, list[str]] = field(default_factory=dict)
    hash_buckets: list[int] = field(default_factory=list)
    numbers: dict[str, columns.Floats] = field(default_factory=dict)

    def take(self, rows: list[int]) -> "ContextColumns":
        """These rows, in this order. They may repeat."""

        def some(column: list[Any]) -> list[Any]:
            return list(map(column.__getitem__, rows)) if column else []

        features = {name: some(values) for name, values in self.features.items()}
        numbers = {name: values[rows] for name, values in self.numbers.items()}
        return ContextColumns(
            len(rows), some(self.segments), features, some(self.hash_buckets), numbers
        )

    def write(self, message: types.Contexts, part: slice = slice(None)) -> None:
        message.rows = len(range(self.rows)[part])
        message.segments.extend(self.segments[part])
        message.hash_buckets.extend(self.hash_buckets[part])
        for name in self.features | self.numbers:
            column = message.features.add(name=name, values=self.features.get(name, [])[part])
            if name in self.numbers:
                columns.put_doubles(column, "numbers", self.numbers[name][part])


def segment_of(context: object) -> str:
    if type(context) is not str and isinstance(context, Mapping):
        raise refusal("context", _NO_FEATURES)
    return scalars.key(context, "context")


def features_of(
    context: object, buckets: Hashed | Features
) -> tuple[dict[str, str], dict[str, float]]:
    """One context's texts and numbers."""
    given = _as_features(context, buckets, "context")
    return _by_kind(given, buckets, scalars.key, scalars.feature_number)


def context_columns(contexts: Any, buckets: Buckets, *, by_number: bool = False) -> ContextColumns:
    """`by_number` lets a hashed bandit's contexts be the numbers of its buckets."""
    if isinstance(buckets, Segments):
        if is_table(contexts):
            raise refusal("contexts", _NO_FEATURES)
        segments = columns.keys(contexts, "contexts")
        return ContextColumns(len(segments), segments)
    if is_table(contexts):
        given = flat_table(contexts, "contexts", _declared(buckets))
        given = _with_declared_names(given, buckets, "contexts", _is_empty_column)
        return _from_columns(given, buckets) if given else ContextColumns(len(contexts))
    rows = columns.as_list(contexts, "contexts")
    if by_number and isinstance(buckets, Hashed) and rows and isinstance(rows[0], int | np.integer):
        return ContextColumns(len(rows), hash_buckets=_bucket_numbers(rows))
    if set(map(type, rows)) != {dict} or _undeclared(names := set().union(*rows), buckets):
        rows = columns.each(lambda row, field: _as_features(row, buckets, field), rows, "contexts")
        names = set().union(*rows)
    if not names:
        return ContextColumns(len(rows))
    return _from_columns(as_columns(rows, names), buckets)


def arm_features(features: Any, arms: int) -> dict[str, list[str]]:
    """The columns of text that describe some arms, from rows or from a table."""
    named = flat_row(features, "features") if isinstance(features, Mapping) else {}
    if any(isinstance(column, str) for column in named.values()):
        raise scalars.refusal("features", "give a list with a dict for each arm, or a table")
    if is_table(features):
        table = flat_table(features, "features")
    else:
        rows = columns.each(_as_dict, columns.as_list(features, "features"), "features")
        columns.check_rows(rows, "features", arms)
        rows = columns.each(flat_row, rows, "features")
        table = as_columns(rows, set().union(*rows))
    texts = {scalars.name(name, "features"): columns.keys(table[name], name) for name in table}
    for name, values in texts.items():
        columns.check_rows(values, name, arms)
    return texts


def _from_columns(given: dict[str, Any], buckets: Hashed | Features) -> ContextColumns:
    texts, numbers = _by_kind(given, buckets, columns.keys, columns.feature_numbers)
    made: dict[str, Sized] = {**texts, **numbers}
    rows = len(next(iter(made.values())))
    for name, values in made.items():
        columns.check_rows(values, name, rows)
    return ContextColumns(rows, features=texts, numbers=numbers)


def _by_kind(
    given: dict[str, Any],
    buckets: Hashed | Features,
    as_text: Callable[[Any, str], Text],
    as_number: Callable[[Any, str], Number],
) -> tuple[dict[str, Text], dict[str, Number]]:
    """Convert each feature as its kind asks.

    Another process may have added or dropped a feature since `buckets` was read. So a name that it
    lacks goes in every form that its values can take, for the server to judge.
    """
    texts, numbers = {}, {}
    for name, value in given.items():
        if isinstance(buckets, Hashed) or name in buckets.names:
            texts[name] = as_text(value, name)
        elif name in buckets.numbers:
            numbers[name] = as_number(value, name)
        else:
            with suppress(InvalidRequestError):
                numbers[name] = as_number(value, scalars.name(name, "features"))
            try:
                texts[name] = as_text(value, scalars.name(name, "features"))
            except InvalidRequestError:
                if name not in numbers:
                    raise
    return texts, numbers


def _bucket_numbers(rows: list[Any]) -> list[int]:
    if set(map(type, rows)) == {int} and min(rows) >= 0 and max(rows) < 2**32:
        return rows
    return columns.each(scalars.whole, rows, "contexts")


def _as_dict(row: Any, field: str, wanted: str = "a dict of features") -> dict[str, Any]:
    if row is not None and not hasattr(row, "keys"):
        raise unfit(field, row, wanted)
    return {} if row is None else dict(row)


def _as_features(context: Any, buckets: Hashed | Features, field: str) -> dict[str, Any]:
    features: dict[str, Any] = context
    if type(context) is not dict:
        features = _as_dict(context, field, f"a dict of the features {_listed(buckets)}")
    if not features.keys() - _declared(buckets):
        return features
    return _with_declared_names(flat_row(features, field), buckets, field, scalars.is_missing)


def _with_declared_names(
    given: dict[str, Any], buckets: Hashed | Features, field: str, is_empty: Callable[[Any], bool]
) -> dict[str, Any]:
    """Where `user` is missing, so is `user.country`. Other names are refused, or left as they are.

    Only a hashed bandit's features are known for good.
    """
    for name in _undeclared(given, buckets):
        inside = [each for each in _declared(buckets) if each.startswith(f"{name}.")]
        if inside and is_empty(given[name]):
            given = dict.fromkeys(inside, given.pop(name)) | given
        elif isinstance(buckets, Hashed):
            raise unfit(field, name, f"one of the features {_listed(buckets)}")
    return given


def _is_empty_column(column: Any) -> bool:
    return all(map(scalars.is_missing, columns.as_list(column, "contexts")))


def _declared(buckets: Hashed | Features) -> tuple[str, ...]:
    return buckets.features if isinstance(buckets, Hashed) else buckets.names + buckets.numbers


def _undeclared(names: Iterable[str], buckets: Hashed | Features) -> list[str]:
    declared = _declared(buckets)
    return [name for name in names if name not in declared]


def _listed(buckets: Hashed | Features) -> str:
    return ", ".join(_declared(buckets))
