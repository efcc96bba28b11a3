"""Single values: names, text, numbers and times."""

import math
import operator
import re
import reprlib
import sys
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np

from betabucket.errors import InvalidRequestError

Duration: TypeAlias = float | timedelta
Moment: TypeAlias = float | datetime
Key: TypeAlias = str | int | UUID
"""A segment's name or a unit. It travels as text."""

MOST_ROWS_LISTED = 1000

MARKS_OF_MISSING = frozenset(["\\N", "#N/A", "<NA>"])
"""How database dumps, spreadsheets and pandas write a missing value. Nobody's name is one."""

# A spreadsheet's E, or a program's e after more digits than a round number such as 1.5e+06 has.
_SCIENTIFIC = re.compile(r"-?[1-9](?:(?:[.,][0-9]+)?E|[.,][0-9]{2,}e)\+[0-9]{2,3}")
_KEEP_IDS_WHOLE = "take it from its source again, and keep the column as text or integers"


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
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    if isinstance(value, Decimal):
        return value.is_nan()
    # Neither module need be loaded, and NumPy would load its own on being asked for it.
    pandas, masks = sys.modules.get("pandas"), sys.modules.get("numpy.ma")
    if pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return True
    return masks is not None and value is masks.masked


def name(value: object, field: str) -> str:
    if not isinstance(value, str):
        raise unfit(field, value, "a name; give a str")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise unfit(field, value, "valid Unicode") from None
    return value


def key(value: object, field: str) -> str:
    """A segment, unit or feature value as it is hashed. Empty means missing."""
    written = text(value, field)
    if "+" in written and _SCIENTIFIC.fullmatch(written):
        problem = "is in scientific notation, as a spreadsheet or a float leaves a rounded id"
        raise refusal(field, f"{reprlib.repr(written)} {problem}; {_KEEP_IDS_WHOLE}")
    return "" if written in MARKS_OF_MISSING else written


def are_plain_keys(joined: str) -> bool:
    """Whether `key` would leave alone each of some texts, judging by all of them joined."""
    return not ("+" in joined or "\\" in joined or "#" in joined or "<" in joined)


def text(value: object, field: str) -> str:
    """Any str as it is, and the text of another value. Empty means missing."""
    if isinstance(value, str):
        return name(value, field)
    if is_missing(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return str(int(value))
    if isinstance(value, float | np.floating | Decimal):
        return _whole_text(value, field)
    if isinstance(value, UUID):
        return str(value)
    advice = "; pass its .id" if hasattr(value, "id") else ""  # a decision, or a user as a unit
    raise unfit(field, value, f"a str, an integer, a UUID, a bool or None{advice}")


def _whole_text(value: Any, field: str) -> str:
    if not math.isfinite(value) or value != int(value):
        advice = "bin it, or, if it is in a context, declare it among the numbers of Features"
        raise refusal(field, f"{value} is not a whole number; {advice}")
    if abs(int(value)) >= _exact_below(value) and not is_round(value):
        problem = f"is too large for its type, {type(value).__name__}, to hold every digit"
        raise refusal(field, f"{value} {problem}, so it may be a rounded id; {_KEEP_IDS_WHOLE}")
    return str(int(value))


def is_round(value: Any) -> bool:
    """Whether it has two significant digits at most, as 1.5e18 has and an id has not."""
    return bool(type(value)(f"{value:.1e}") == value)


def _exact_below(value: Any) -> float:
    """From here on, one value of this kind stands for several whole numbers."""
    if isinstance(value, np.floating):
        return 2.0 ** (np.finfo(value.dtype).nmant + 1)
    has_every_digit = isinstance(value, Decimal) and int(value.as_tuple().exponent) <= 0
    return math.inf if has_every_digit else 2.0**53


def number(value: Any, field: str, wanted: str = "a number") -> float:
    if not isinstance(value, str | bytes):
        try:
            return float(value)
        except (TypeError, ValueError, OverflowError):
            pass
    raise unfit(field, value, wanted)


def feature_number(value: object, field: str) -> float:
    """NaN is a missing one."""
    if is_missing(value) or (isinstance(value, str) and value in MARKS_OF_MISSING):
        return math.nan
    if isinstance(value, np.datetime64 | np.timedelta64):  # `float` takes those in nanoseconds
        raise unfit(field, value, "a number")
    return number(value, field)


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
    if isinstance(value, timedelta):
        return value.total_seconds()
    return number(value, field, "a number of seconds, or a timedelta")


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
            return value.timestamp()  # with no zone: local time, or UTC for a pandas Timestamp
        except (ValueError, OverflowError, OSError):  # datetime.min and datetime.max
            raise unfit(field, value, "a time since 1970") from None
    if isinstance(value, date | np.datetime64):
        return float(epoch_seconds(np.datetime64(value)))
    return number(value, field, "a datetime, or seconds since 1970")


def epoch_seconds(times: Any) -> Any:
    """NumPy's times, one or many, taken as UTC."""
    return np.nan_to_num((times - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
