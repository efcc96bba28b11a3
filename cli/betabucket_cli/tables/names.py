"""Names and features' values, which tools respell, round, and replace with a mark when missing."""

import re
from collections.abc import Collection

from betabucket import InvalidRequestError
from betabucket._wire import scalars
from betabucket_cli.console import CommandError
from betabucket_cli.tables.numbers import read_number
from betabucket_cli.tables.table import Table, problem_in
from betabucket_cli.wording import quoted

# What one tool writes for a missing value, and another file may hold as a real one.
_MAY_BE_MISSING = frozenset(
    """NULL null (null) [NULL] <null> NaN nan NaT None N/A n/a undefined <nil>
    __HIVE_DEFAULT_PARTITION__ #NULL! #DIV/0! #VALUE! #REF! #NAME? #NUM!""".split()  # noqa: SIM905
)
# How pandas, spreadsheets, R and Java write what a client sends as 30, 1200, 100000 or true.
_RESPELLED = re.compile(
    r"-?(?:0|[1-9][0-9]{0,400})(?:\.0+|,00?)|-?[1-9](?:e\+|\.[0-9]+E)[0-9]{1,3}"
    r"|-?[1-9][0-9]{0,2}(?:[,. \xa0\u202f'’][0-9]{3})+|(True|TRUE|False|FALSE)"
)


class TextReader:
    """Reads the text in a table's latest row. The user says which marks are `missing`, or not."""

    def __init__(
        self, table: Table, missing: Collection[str] = (), not_missing: Collection[str] = ()
    ) -> None:
        if both := set(not_missing) & {*missing, *scalars.MARKS_OF_MISSING}:
            raise CommandError(f"--not-missing: {quoted(min(both))} marks a missing value")
        self._table, self.missing = table, frozenset(missing)
        self._in_doubt = (_MAY_BE_MISSING | {"NA"}).difference(not_missing)
        self.columns_with_na: set[int] = set()
        """Where NA was read as a name, as in Namibia's code, without the user's say."""

    def text(self, value: str, column: int) -> str:
        """As the client takes a str. Empty means missing."""
        text = self._table.name(value)
        if text in self.missing:
            return ""
        return text if scalars.are_plain_keys(text) else self._key(text, column)

    def name(self, value: str, column: int, reading: str | None, option: str) -> str:
        """As `text`, but refuse what may stand for another value, where the format has no types.

        `reading` is the user's answer, under `option`, to whether 30.0 is "text" or "typed".
        """
        text = self.text(value, column)
        if text in self._in_doubt and not self._table.is_typed(column):
            self._doubt(text, column)
        if reading == "text" or not (found := _RESPELLED.fullmatch(text)):
            return text
        if self._table.is_typed(column):
            return text
        typed = text.lower() if found[1] else self._whole(text, column)
        if reading is None and typed != text:
            raise self._table.error(
                f"{quoted(text)} and {quoted(typed)} are different names; give {option} typed if "
                f"callers pass a number or a bool, or {option} text if they pass this text",
                column,
            )
        return typed

    def _doubt(self, text: str, column: int) -> None:
        if text == "NA" and not self._table.lacks_usual_quotes(text):
            self.columns_with_na.add(column)
            return
        mark = quoted(text)
        advice = f"give --missing {mark} if it does, or --not-missing {mark} if it is a value"
        raise self._table.error(f"{mark} may mark a missing value; {advice}", column)

    def _whole(self, text: str, column: int) -> str:
        """With a fraction, as in 1.25E1, it is no whole number respelled, and stays as it is."""
        marks = "." if self._table.holds_number(column) else self._table.decimal
        readings = [read_number(text, mark) for mark in ("," not in text and marks) or ".,"]
        whole = {self._key(each, column) for each in readings if each is not None and each % 1 == 0}
        if len(whole) > 1:
            low, high = sorted(whole, key=len)
            raise self._table.error(f"{quoted(text)} may be {low} or {high}; write which", column)
        return whole.pop() if whole else text

    def _key(self, value: object, column: int) -> str:
        try:
            return scalars.key(value, "value")
        except InvalidRequestError as error:
            raise self._table.error(problem_in(error), column) from None
