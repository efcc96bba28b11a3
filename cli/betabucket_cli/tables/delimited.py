"""CSV and its relatives, as people and spreadsheets save them.

This is Python's `csv` and not DuckDB's reader. That one can take all the rows above a ragged row
for a title and drop them, gives no row its line number, and needs a download to read cp1252.
"""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from betabucket_cli.console import CommandError
from betabucket_cli.tables.header import ROWS_ABOVE_HEADER, column_names, header_merit
from betabucket_cli.tables.table import Columns, Row
from betabucket_cli.tables.text import TextTable
from betabucket_server.analysis.wording import counted

_DELIMITERS = ",;\t|"
_LONGEST_VALUE = 2**24

# A spreadsheet would run such a name as a formula, so it is written after an apostrophe. One that
# begins with apostrophes already gets another, so that import can always take exactly one off.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


class _Header(NamedTuple):
    cells: list[str]
    delimiter: str
    last_line: int
    is_in_quotes: bool


class DelimitedTable(TextTable):
    def __init__(self, path: Path, encoding: str, expected: Collection[str]) -> None:
        super().__init__(path, encoding)
        csv.field_size_limit(_LONGEST_VALUE)
        self._header = self._find_header(expected)
        self.columns = column_names(self._header.cells)
        self.decimal = "." if self._header.delimiter == "," else None
        # Spaces around a value are part of it, unless the header shows that they are layout.
        self._padded = any(cell != cell.strip() for cell in self._header.cells)

    def is_typed(self, column: int) -> bool:
        return False

    def name(self, value: str) -> str:
        if self._padded:
            value = value.strip()
        return value[1:] if value[:1] == "'" and _FORMULA.match(value) else value

    def has_stray_spaces(self, value: str) -> bool:
        return not self._padded and value != value.strip() and not self._is_in_quotes(value)

    def lacks_usual_quotes(self, value: str) -> bool:
        return self._header.is_in_quotes and not self._is_in_quotes(value)

    def _is_in_quotes(self, value: str) -> bool:
        return '"' + value.replace('"', '""') + '"' in "".join(self._latest_blocks)

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        header, delimiter, above, _ = self._header
        width, last = len(header), max(columns)
        pick = itemgetter(*columns) if len(columns) > 1 else lambda row: (row[last],)
        heading = header[last]
        body = islice(self._lines(), above, None)
        reader = csv.reader(body, delimiter=delimiter, skipinitialspace=self._padded, strict=True)
        start = above + 1
        try:
            for row in reader:
                self.position, start = start, above + reader.line_num + 1
                usual = len(row) == width and row[last].strip() and row[last] != heading
                if usual or self._is_data(row):
                    yield pick(row)
        except csv.Error as error:
            self.position = start
            advice = 'put the value in quotes, and write a quote inside it as ""'
            raise self.error(f"its quotes do not pair up ({error}); {advice}") from None

    def _is_data(self, row: list[str]) -> bool:
        """Pass over blank rows and the repeated header of joined files, and refuse ragged ones."""
        width = len(self.columns)
        cells = [cell.strip(" \t\xa0\ufeff\x1a") for cell in row]
        if not any(cells) or cells[:width] == self.columns:
            return False
        if len(row) < width:
            advice = "complete the line or remove it"
        elif any(cells[width:]):
            advice = f"put quotes around a value that holds {self._header.delimiter!r}"
        else:
            return True
        raise self.error(f"{counted(len(row), 'value')} for {width} columns; {advice}")

    def _find_header(self, expected: Collection[str]) -> _Header:
        """The best row, under the best delimiter."""
        top = list(islice(self._lines(), ROWS_ABOVE_HEADER))
        candidates = []
        for delimiter in _DELIMITERS:
            reader = csv.reader(top, delimiter=delimiter)
            with suppress(csv.Error):
                for row in reader:
                    if any(map(str.strip, row)):
                        in_quotes = top[reader.line_num - 1].count('"') >= 2 * len(row)
                        candidates.append(_Header(row, delimiter, reader.line_num, in_quotes))
        if not candidates:
            raise CommandError(f"{self.path} is empty; it needs a header that names its columns")
        return max(candidates, key=lambda each: header_merit(each.cells, each.last_line, expected))


def write_delimited(path: Path, columns: Columns, delimiter: str = ",") -> None:
    guarded, only_ascii = [], True
    for kind, values in columns.values():
        if kind is str:
            names = {name: str(name) for name in set(values)}
            only_ascii &= all(map(str.isascii, names.values()))
            names |= {name: f"'{text}" for name, text in names.items() if _FORMULA.match(text)}
            values = [names[name] for name in values]
        guarded.append(values)
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    with path.open("w", encoding="ascii" if only_ascii else "utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerow(columns)
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(zip(*guarded, strict=True))
