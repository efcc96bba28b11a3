"""Durations as people write them: `30m`, `24h`, `1h30m`."""

import re
from decimal import Decimal

_UNITS = {
    ("w", "week", "weeks"): Decimal(604_800),
    ("d", "day", "days"): Decimal(86_400),
    ("h", "hr", "hrs", "hour", "hours"): Decimal(3600),
    ("m", "min", "mins", "minute", "minutes"): Decimal(60),
    ("s", "sec", "secs", "second", "seconds"): Decimal(1),
    ("ms",): Decimal("0.001"),
}
_SECONDS = {name: seconds for names, seconds in _UNITS.items() for name in names}
_TERM = re.compile(r"(\d{1,20}(?:\.\d{1,20})?)\s*([A-Za-z]+)\s*")


def parse_duration(text: str) -> float | None:
    """Return the seconds, or None if this is no duration. `M` is refused: it may mean months."""
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text).strip():
        return None
    if any(unit == "M" or unit.lower() not in _SECONDS for _, unit in terms):
        return None
    return float(sum(Decimal(amount) * _SECONDS[unit.lower()] for amount, unit in terms))


def format_duration(seconds: float) -> str:
    """Write it in the largest unit that divides it."""
    for unit in "dhm":
        amount, rest = divmod(seconds, int(_SECONDS[unit]))
        if amount and not rest:
            return f"{amount:.0f}{unit}"
    return f"{seconds:.15g}s"
