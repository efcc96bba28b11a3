"""Numbers as spreadsheets write them, with decimal commas and marks between the thousands."""

import math
import re

import numpy as np

from betabucket_cli.console import CommandError
from betabucket_cli.tables.table import Table
from betabucket_cli.wording import quoted

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# As spreadsheets, R, pandas and databases write a number that is not there.
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}
_LARGEST_FEATURE = float(np.finfo(np.float32).max)
_PLAIN = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")


def _grouped(marks: str, decimal: str) -> re.Pattern[str]:
    """Thousands, or India's lakhs, with one of these marks between them."""
    return re.compile(rf"[+-]?[1-9]\d{{0,2}}([{marks}])(?:\d{{2,3}}\1)*\d{{3}}(?:[{decimal}]\d*)?")


_SPACES = " \xa0\u202f'’"
_GROUPED = {".": _grouped("," + _SPACES, "."), ",": _grouped("." + _SPACES, ",")}


def read_number(text: str, decimal: str) -> float | None:
    """What the text means where `decimal` is the decimal mark, or None if it is no number there."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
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


class NumberReader:
    """Reads the numbers in a table's latest row. `decimal` is the mark, if the user gave it."""

    def __init__(self, table: Table, decimal: str | None) -> None:
        if decimal not in (None, ".", ","):
            raise CommandError("--decimal is either . or ,")
        self._table, self._decimal = table, decimal
        self._marks_shown: set[str] = set()
        """Decimal marks that earlier values needed: "2,661" trials settles what "1,000" is."""

    @staticmethod
    def is_missing(text: str) -> bool:
        return text.strip().lower() in _MISSING

    def feature(self, text: str, column: int) -> float:
        """NaN is a missing one."""
        if self.is_missing(text):
            return math.nan
        wanted = "a number within ±3.4e38; leave it empty if it is missing"
        return self.within(text, column, -_LARGEST_FEATURE, _LARGEST_FEATURE, wanted)

    def within(
        self, text: str, column: int, least: float, most: float, wanted: str, whole: bool = False
    ) -> float:
        """Try each possible decimal mark, and refuse a value that they leave in doubt."""
        if text.isdecimal() and least <= (number := float(text)) <= most:
            return number
        marks = self._decimal or ("," not in text and self._table.decimal) or ".,"
        if self._table.holds_number(column):
            marks = "."
        possible = {
            mark: reading
            for mark in marks
            if (reading := read_number(text, mark)) is not None
            and least <= reading <= most
            and (reading.is_integer() or not whole)
        }
        if len(set(possible.values())) == 1:
            if len(possible) < len(marks):
                self._marks_shown.update(possible)
            return next(iter(possible.values()))
        if possible and len(self._marks_shown) == 1:
            return possible[next(iter(self._marks_shown))]
        if possible:
            low, high = sorted(possible.values())
            problem = f"{quoted(text)} may be {low:g} or {high:g}; give --decimal . or --decimal ,"
        elif text.strip():
            problem = f"{quoted(text)} is not {wanted}"
        else:
            problem = "the value is missing; write 0 for none, or remove the row"
        raise self._table.error(problem, column)
