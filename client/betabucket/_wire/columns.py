"""Columns of values. The usual kinds are converted whole; the rest go value by value."""

import math
from collections.abc import Callable, Iterable, Mapping, Sized
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from betabucket._wire import scalars
from betabucket._wire.containers import is_table, plain
from betabucket._wire.scalars import refusal, unfit
from betabucket.errors import InvalidRequestError

Floats: TypeAlias = NDArray[np.float64]
Value = TypeVar("Value")


def as_list(values: Any, field: str) -> list[Any]:
    if type(values) is list:
        return values
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise unfit(field, values, "a sequence")
    if getattr(values, "ndim", 1) == 0 or is_table(values):
        raise refusal(field, "give one column of values")
    values = plain(values)
    # `tolist` would make bare numbers of nanoseconds, and hide how few digits a short float has.
    if (kind := _numpy_kind(values)) in ("m", "M") or (kind == "f" and values.itemsize < 8):
        return list(values)
    return list(values.tolist() if hasattr(values, "tolist") else values)


def each(convert: Callable[[Any, str], Value], values: Iterable[Any], field: str) -> list[Value]:
    """Convert every row, or refuse them together, in the words of the first that is unfit."""
    converted, bad_rows, problem = [], [], ""
    for row, value in enumerate(values):
        try:
            converted.append(convert(value, field))
        except InvalidRequestError as error:
            problem = problem or str(error).partition(": ")[2]
            bad_rows.append(row)
            if len(bad_rows) == scalars.MOST_ROWS_LISTED:
                break
    if bad_rows:
        raise refusal(field, problem, bad_rows)
    return converted


def all_text(values: Iterable[Any]) -> bool:
    return _joined(values) is not None


def _joined(values: Iterable[Any]) -> str | None:
    """None unless every value is a str that UTF-8 can hold. It has no loop in Python."""
    try:
        joined = "".join(values)
        joined.encode()
    except (TypeError, UnicodeEncodeError):
        return None
    return joined


def names(values: Any, field: str) -> list[str]:
    """A name for each row."""
    column = as_list(values, field)
    return column if all_text(column) else each(scalars.name, column, field)


def name_list(values: Any, field: str) -> list[str]:
    """Some names, where a bare str is one name."""
    listed = [values] if isinstance(values, str) else as_list(values, field)
    return listed if all_text(listed) else [scalars.name(value, field) for value in listed]


def keys(values: Any, field: str) -> list[str]:
    """A segment, unit or feature value for each row."""
    return texts(values, field, scalars.key)


def texts(values: Any, field: str, convert: Callable[[Any, str], str] = scalars.text) -> list[str]:
    """The text of each row's value. Each distinct one is converted once."""
    column = _array_or_list(values, field)
    with suppress(InvalidRequestError):  # the slow way finds the rows
        if isinstance(column, np.ndarray):
            distinct, places = np.unique(column, return_inverse=True)
            table = np.array([convert(value, field) for value in as_list(distinct, field)], object)
            return list(table[places].tolist())
        if (joined := _joined(column)) is not None and scalars.are_plain_keys(joined):
            return column
        kinds = set(map(type, column))
        if kinds == {int}:
            return list(map(str, column))
        # As keys of a dict, 1, 1.0 and True would be one.
        if len(others := kinds - {str, type(None)}) <= 1 and others <= {int, float, bool}:
            known = {value: convert(value, field) for value in set(column)}
            return list(map(known.__getitem__, column))
    return each(convert, as_list(column, field), field)


def numbers(
    values: Any, field: str, rows: int, convert: Callable[[Any, str], float] = scalars.number
) -> Floats:
    """A number for each row, from a column or from one value for all."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return np.full(rows, convert(values, field))
    column = _array_or_list(values, field)
    try:
        if isinstance(column, list):
            math.fsum(column)  # It fails on text, for which NumPy would widen every row.
        array = np.asarray(column)
    except (TypeError, ValueError, OverflowError):
        array = np.empty(0, object)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        array = np.array(each(convert, as_list(column, field), field))
    check_rows(array, field, rows)
    return array.astype(np.float64)


def feature_numbers(values: Any, field: str) -> Floats:
    """A number for each row, or NaN for a missing one."""
    column = _array_or_list(values, field)
    if type(column) is list and set(map(type, column)) <= {float, type(None)}:
        return np.array(column, np.float64)
    return numbers(column, field, len(column), scalars.feature_number)


def moments(values: Any, field: str, rows: int) -> Floats:
    """A time for each row. Zero, for a missing one, means now."""
    if _numpy_kind(values := plain(values)) == "M":
        values = scalars.epoch_seconds(values)
    times = numbers(values, field, rows, scalars.moment)
    return np.where(np.isnan(times), 0.0, times)


def check_rows(column: Sized, field: str, rows: int) -> None:
    if len(column) != rows:
        raise refusal(field, f"{len(column):,} values for {rows:,} rows; give one for each")


def put_doubles(message: Message, field: str, values: Floats) -> None:
    put_packed(message, field, values.astype("<f8", copy=False))


def put_packed(message: Message, field: str, values: NDArray[Any]) -> None:
    """Fill a repeated field of fixed width from its encoding, so that no number object is made."""
    tag = message.DESCRIPTOR.fields_by_name[field].number << 3 | 2
    packed = values.tobytes()
    message.MergeFromString(_varint(tag) + _varint(len(packed)) + packed)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _array_or_list(values: Any, field: str) -> NDArray[Any] | list[Any]:
    """An array only of bools or numbers."""
    if type(values) is list:
        return values
    column = plain(values)
    is_numeric = _numpy_kind(column) in ("b", "i", "u", "f") and column.ndim == 1
    return np.asarray(column) if is_numeric else as_list(column, field)


def _numpy_kind(values: object) -> str:
    dtype = getattr(values, "dtype", None)
    return dtype.kind if isinstance(dtype, np.dtype) else ""
