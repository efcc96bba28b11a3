"""Numbers as spreadsheets write them, with decimal commas and marks between the thousands."""

import math
import re

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_PLAIN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_LONGEST = 400


def _grouped(marks: str, decimal: str) -> re.Pattern[str]:
    """Thousands, or India's lakhs, with one of these marks between them."""
    return re.compile(rf"\+?[1-9]\d{{0,2}}([{marks}])(?:\d{{2,3}}\1)*\d{{3}}(?:[{decimal}]\d*)?")


_SPACES = " \xa0\u202f'’"
_GROUPED = {".": _grouped("," + _SPACES, "."), ",": _grouped("." + _SPACES, ",")}


def readings(text: str, decimal: str | None = None) -> set[float]:
    """Every number that the text may mean: two for "1,234", unless the `decimal` mark is known."""
    text = text.strip()
    if text.lower() in _WORDS:
        return {_WORDS[text.lower()]}
    found = (_read(text, mark) for mark in decimal or ".,")
    return {number for number in found if number is not None and math.isfinite(number)}


def _read(text: str, decimal: str) -> float | None:
    if len(text) > _LONGEST:
        return None
    if grouped := _GROUPED[decimal].fullmatch(text):
        text = text.replace(grouped[1], "")
    if decimal == ",":
        if "." in text:
            return None
        text = text.replace(",", ".")
    return float(text) if _PLAIN.fullmatch(text) else None
