"""Single values: names, text, numbers and times."""

import math
import operator
import reprlib
import sys
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np

from betabucket.errors import InvalidRequestError

Duration: TypeAlias = float | timedelta
Moment: TypeAlias = float | datetime
Key: TypeAlias = str | int | UUID
"""A segment's name or a unit. It travels as text."""

MOST_ROWS_LISTED = 1000


def refusal(field: str, problem: str, rows: Sequence[int] = ()) -> InvalidRequestError:
    """An error in the form that the server's have."""
    place = f"{field}[{rows[0]}]" if rows else field
    return InvalidRequestError(f"{place}: {problem}", field=field, rows=rows[:MOST_ROWS_LISTED])


def unfit(field: str, value: object, wanted: str) -> InvalidRequestError:
    return refusal(field, f"{reprlib.repr(value)} is not {wanted}")


def is_missing(value: object) -> bool:
    if value is None:
        return True
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def name(value: object, field: str) -> str:
    if not isinstance(value, str):
        raise unfit(field, value, "a name; give a str")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise unfit(field, value, "valid Unicode") from None
    return value


def text(value: object, field: str) -> str:
    """A segment, unit or feature value as it is hashed. Empty means missing."""
    if isinstance(value, str):
        return name(value, field)
    if is_missing(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return str(int(value))
    if isinstance(value, float | np.floating):
        if not float(value).is_integer():
            advice = "bin it, and pass the bin, or declare it among the numbers of Features"
            raise refusal(field, f"{value} is not a whole number; {advice}")
        return str(int(value))
    if isinstance(value, UUID):
        return str(value)
    raise unfit(field, value, "a str, an integer, a UUID, a bool or None")


def number(value: Any, field: str) -> float:
    if not isinstance(value, str | bytes):
        try:
            return float(value)
        except (TypeError, ValueError, OverflowError):
            pass
    raise unfit(field, value, "a number")


def feature_number(value: object, field: str) -> float:
    """NaN is a missing one."""
    if isinstance(value, np.datetime64 | np.timedelta64):  # `float` takes those in nanoseconds
        raise unfit(field, value, "a number")
    return math.nan if is_missing(value) else number(value, field)


def whole(value: Any, field: str, *, least: int = 0, bits: int = 32) -> int:
    try:
        integer = int(value) if isinstance(value, float) and value.is_integer() else value
        if not isinstance(value, bool) and least <= operator.index(integer) < 2**bits:
            return int(integer)
    except TypeError:
        pass
    raise unfit(field, value, f"a whole number from {least} to {2**bits - 1:,}")


def seconds(value: object, field: str) -> float:
    if isinstance(value, np.timedelta64):
        return float(value.astype("m8[us]") / np.timedelta64(1, "s"))
    return value.total_seconds() if isinstance(value, timedelta) else number(value, field)


def time_allowed(value: object, field: str = "timeout") -> float:
    allowed = seconds(value, field)
    if not 0 < allowed <= 1e6:
        raise unfit(field, value, "a time above 0 and up to 1,000,000 seconds")
    return allowed


def moment(value: object, field: str) -> float:
    """Seconds since the epoch. Zero, for a missing value, means now."""
    if is_missing(value):
        return 0.0
    if isinstance(value, datetime):
        try:
            return value.timestamp()
        except (ValueError, OverflowError, OSError):  # datetime.min and datetime.max
            raise unfit(field, value, "a time since 1970") from None
    if isinstance(value, np.datetime64):
        return float(epoch_seconds(value))
    return number(value, field)


def epoch_seconds(times: Any) -> Any:
    """NumPy's times, one or many, taken as UTC."""
    return np.nan_to_num((times - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
