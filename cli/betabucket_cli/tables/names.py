"""Names and features' values, which tools respell, round, and replace with a mark when missing."""

import re
from collections.abc import Collection

from betabucket import InvalidRequestError
from betabucket._wire import scalars
from betabucket_cli.console import CommandError
from betabucket_cli.tables.numbers import read_number
from betabucket_cli.tables.table import Table, problem_in
from betabucket_cli.wording import quoted

# Tools write these for a missing value. So seldom is one a name that the user must say so.
_LIKELY_MISSING = frozenset(
    """NULL null (null) [NULL] <null> NaN nan NaT undefined <nil>
    __HIVE_DEFAULT_PARTITION__ #NULL! #DIV/0! #VALUE! #REF! #NAME? #NUM!""".split()  # noqa: SIM905
)
# These too, but they are common names: Namibia's code, a discount of "None".
_LIKELY_NAMES = frozenset(["NA", "N/A", "n/a", "None"])
# How pandas, spreadsheets, R and Java write what a client sends as 30, 1200, 100000 or true.
_RESPELLED = re.compile(
    r"-?(?:0|[1-9][0-9]{0,400})(?:\.0+|,00?)|-?[1-9](?:(?:\.[0-9])?e\+|\.[0-9]+E)[0-9]{1,3}"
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
        self._in_doubt = (_LIKELY_MISSING | _LIKELY_NAMES).difference(not_missing)
        self.marks_read_as_names: set[tuple[int, str]] = set()
        """The column and text of each, where the user has not said which it is."""

    def text(self, value: str, column: int) -> str:
        """As the client takes a str. Empty means missing."""
        text = self._table.name(value)
        if text in self.missing:
            return ""
        return text if scalars.are_plain_keys(text) else self._key(text, column)

    def name(self, value: str, column: int, reading: str | None, option: str = "") -> str:
        """As `text`, but refuse what may stand for another value, where the format has no types.

        `reading` is the user's answer, under `option`, to whether 30.0 is "text" or "typed".
        """
        text = self.text(value, column)
        if text in self._in_doubt and not self._table.is_typed(column):
            self._doubt(text, column)
        if reading == "text" or not (typed := self.typed_readings(text, column)):
            return text
        if reading is None:
            raise self.text_or_typed(text, typed[0], column, option)
        if len(typed) > 1:
            problem = f"{quoted(text)} may be {' or '.join(typed)}; write which"
            raise self._table.error(problem, column)
        return typed[0]

    def refuse_stray_spaces(self, value: str, column: int) -> None:
        if self._table.has_stray_spaces(value):
            advice = "remove them or, in a CSV, put the name in quotes to keep them"
            raise self._table.error(f"{quoted(value)} has spaces around it; {advice}", column)

    def typed_readings(self, text: str, column: int) -> list[str]:
        """What a client sends for each whole number or bool that a tool may have written so."""
        if not (found := _RESPELLED.fullmatch(text)) or self._table.is_typed(column):
            return []
        if found[1]:
            return [text.lower()]
        marks = "." if self._table.holds_number(column) else self._table.decimal
        numbers = [read_number(text, mark) for mark in ("," not in text and marks) or ".,"]
        whole = {self._key(each, column) for each in numbers if each is not None and each % 1 == 0}
        return sorted(whole, key=len)

    def text_or_typed(self, text: str, typed: str, column: int, option: str) -> CommandError:
        return self._table.error(
            f"{quoted(text)} and {quoted(typed)} are different names; give {option} typed to "
            f"read it as {quoted(typed)}, which is how callers' numbers and bools are sent, "
            f"or {option} text to read it as written",
            column,
        )

    def _doubt(self, text: str, column: int) -> None:
        is_from_r = text == "NA" and self._table.lacks_usual_quotes(text)
        if text in _LIKELY_MISSING or is_from_r:
            mark = quoted(text)
            advice = f"give --missing {mark} if it does, or --not-missing {mark} if it is a value"
            raise self._table.error(f"{mark} may mark a missing value; {advice}", column)
        self.marks_read_as_names.add((column, text))

    def _key(self, value: object, column: int) -> str:
        try:
            return scalars.key(value, "value")
        except InvalidRequestError as error:
            raise self._table.error(problem_in(error), column) from None
