"""Nested features, which go by their path: {"user": {"country": "DE"}} has `user.country`."""

from collections.abc import Collection, Iterable, Mapping, Sized
from typing import Any

from betabucket._wire import columns
from betabucket._wire.containers import named_columns, struct_fields
from betabucket._wire.scalars import refusal

_DEEPEST = 32


def flat_row(row: Mapping[Any, Any], field: str, depth: int = 0) -> dict[Any, Any]:
    """An empty dict is a missing value."""
    if depth > _DEEPEST:
        raise refusal(field, f"it is nested over {_DEEPEST} deep")
    pairs: list[tuple[Any, Any]] = []
    for name, value in row.items():
        if not isinstance(value, Mapping):
            pairs.append((name, value))
        else:
            pairs += _under(name, flat_row(value, field, depth + 1).items()) or [(name, None)]
    return _each_once(pairs, field)


def flat_table(table: Any, field: str, known: Collection[str] = ()) -> dict[Any, Any]:
    """A table's columns by name. Those that are `known` to be features are not looked into."""
    return _each_once(_flat_columns(named_columns(table, field), known), field)


def as_columns(rows: list[dict[Any, Any]], names: Iterable[Any]) -> dict[Any, list[Any]]:
    return {name: [row.get(name) for row in rows] for name in sorted(names, key=str)}


def _flat_columns(given: list[tuple[Any, Any]], known: Collection[str]) -> list[tuple[Any, Any]]:
    pairs = []
    for name, column in given:
        if name in known:
            pairs.append((name, column))
        elif (fields := struct_fields(column)) is not None:
            pairs += _flat_columns(_under(name, fields), known)
        elif isinstance(column, Sized) and _has_dicts(values := columns.as_list(column, name)):
            rows = columns.each(flat_row, [{name: value} for value in values], name)
            pairs += as_columns(rows, set().union(*rows)).items()
        else:
            pairs.append((name, column))
    return pairs


def _has_dicts(values: list[Any]) -> bool:
    return any(issubclass(kind, Mapping) for kind in set(map(type, values)))


def _under(parent: object, pairs: Iterable[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    return [(f"{parent}.{name}", value) for name, value in pairs]


def _each_once(pairs: list[tuple[Any, Any]], field: str) -> dict[Any, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        names = [name for name, _ in pairs]
        raise refusal(field, f"{max(found, key=names.count)!r} is given twice; give it once")
    return found
