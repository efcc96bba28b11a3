"""Columns of values. The usual kinds are converted whole; the rest go value by value."""

from collections.abc import Callable, Iterable, Mapping, Sized
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from betabucket._wire import scalars
from betabucket._wire.scalars import refusal, unfit
from betabucket.errors import InvalidRequestError

Floats: TypeAlias = NDArray[np.float64]
Value = TypeVar("Value")


def as_list(values: Any, field: str) -> list[Any]:
    if type(values) is list:
        return values
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise unfit(field, values, "a sequence")
    if getattr(values, "ndim", 1) == 0 or hasattr(values, "columns"):
        raise refusal(field, "give one column of values")
    if _numpy_kind(values) in ("m", "M"):  # `tolist` would make bare numbers of nanoseconds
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
    """Whether every value is a str that UTF-8 can hold, with no loop in Python."""
    try:
        "".join(values).encode()
    except (TypeError, UnicodeEncodeError):
        return False
    return True


def names(values: Any, field: str) -> list[str]:
    """A name for each row."""
    column = as_list(values, field)
    return column if all_text(column) else each(scalars.name, column, field)


def name_list(values: Any, field: str) -> list[str]:
    """Some names, where a bare str is one name."""
    listed = [values] if isinstance(values, str) else as_list(values, field)
    return listed if all_text(listed) else [scalars.name(value, field) for value in listed]


def texts(values: Any, field: str) -> list[str]:
    """A segment, unit, id or feature value for each row."""
    if _numpy_kind(values) in ("b", "i", "u", "f") and values.ndim == 1:
        distinct, places = np.unique(np.asarray(values), return_inverse=True)
        with suppress(InvalidRequestError):  # the slow way finds the rows
            table = np.array([scalars.text(value, field) for value in distinct.tolist()], object)
            return list(table[places].tolist())
    column = as_list(values, field)
    if all_text(column):
        return column
    kinds = set(map(type, column))
    if kinds == {int}:
        return list(map(str, column))
    if kinds <= {str, type(None)} and all_text(filled := [value or "" for value in column]):
        return filled
    return each(scalars.text, column, field)


def numbers(
    values: Any, field: str, rows: int, convert: Callable[[Any, str], float] = scalars.number
) -> Floats:
    """A number for each row, from a column or from one value for all."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return np.full(rows, convert(values, field))
    column = values if _numpy_kind(values) else as_list(values, field)
    try:
        array = np.asarray(column)
    except ValueError:  # ragged
        array = np.empty(0, object)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        array = np.array(each(convert, as_list(column, field), field))
    check_rows(array, field, rows)
    return array.astype(np.float64)


def feature_numbers(values: Any, field: str) -> Floats:
    """A number for each row, or NaN for a missing one."""
    column = values if _numpy_kind(values) and values.ndim else as_list(values, field)
    if type(column) is list and set(map(type, column)) <= {float, type(None)}:
        return np.array(column, np.float64)
    return numbers(column, field, len(column), scalars.feature_number)


def moments(values: Any, field: str, rows: int) -> Floats:
    """A time for each row. Zero, for a missing one, means now."""
    if _numpy_kind(values) == "M":
        values = scalars.epoch_seconds(np.asarray(values))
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


def _numpy_kind(values: object) -> str:
    """The kind of an array or Series. Empty for pandas' own types, which NumPy would round."""
    dtype = getattr(values, "dtype", None)
    return dtype.kind if isinstance(dtype, np.dtype) else ""
