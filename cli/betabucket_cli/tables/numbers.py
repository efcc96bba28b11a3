"""Numbers as spreadsheets write them, with decimal commas and marks between the thousands."""

import re

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_PLAIN = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")


def _grouped(marks: str, decimal: str) -> re.Pattern[str]:
    """Thousands, or India's lakhs, with one of these marks between them."""
    return re.compile(rf"\+?[1-9]\d{{0,2}}([{marks}])(?:\d{{2,3}}\1)*\d{{3}}(?:[{decimal}]\d*)?")


_SPACES = " \xa0\u202f'’"
_GROUPED = {".": _grouped("," + _SPACES, "."), ",": _grouped("." + _SPACES, ",")}


def read_number(text: str, decimal: str) -> float | None:
    """What the text means where `decimal` is the decimal mark, or None if it is no number there."""
    text = text.strip()
    if decimal == "." and _PLAIN.fullmatch(text):
        return float(text)
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if grouped := _GROUPED[decimal].fullmatch(text):
        text = text.replace(grouped[1], "")
    if decimal == ",":
        if "." in text:
            return None
        text = text.replace(",", ".")
    return float(text) if _PLAIN.fullmatch(text) else None
