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
from betabucket_cli.tables.table import Columns, Row, folded
from betabucket_cli.tables.text import TextTable
from betabucket_server.analysis.wording import counted

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 100
_LONGEST_VALUE = 2**24

# A spreadsheet would run such a name as a formula, so it is written after an apostrophe. One that
# begins with apostrophes already gets another, so that import can always take exactly one off.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


class _Header(NamedTuple):
    cells: list[str]
    delimiter: str
    last_line: int


class DelimitedTable(TextTable):
    has_types = False

    def __init__(self, path: Path, encoding: str, expected: Collection[str]) -> None:
        super().__init__(path, encoding)
        csv.field_size_limit(_LONGEST_VALUE)
        self._header = self._find_header({folded(name) for name in expected})
        self.columns = [cell.strip() for cell in self._header.cells]
        while not self.columns[-1]:
            self.columns.pop()
        self.decimal = "." if self._header.delimiter == "," else None
        # Spaces around a value are part of it, unless the header shows that they are layout.
        self._padded = any(cell != cell.strip() for cell in self._header.cells)

    def name(self, value: str) -> str:
        if self._padded:
            value = value.strip()
        return value[1:] if value[:1] == "'" and _FORMULA.match(value) else value

    def has_stray_spaces(self, value: str) -> bool:
        if self._padded or value == value.strip():
            return False
        in_quotes = '"' + value.replace('"', '""') + '"'
        return in_quotes not in "".join(self._latest_blocks)

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        header, delimiter, above = self._header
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

    def _find_header(self, expected: set[str]) -> _Header:
        """The row and delimiter that give the most expected names, and then the most names."""
        top = list(islice(self._lines(), _LINES_ABOVE_HEADER))
        candidates = []
        for delimiter in _DELIMITERS:
            reader = csv.reader(top, delimiter=delimiter)
            with suppress(csv.Error):
                for row in reader:
                    if any(map(str.strip, row)):
                        candidates.append(_Header(row, delimiter, reader.line_num))
        if not candidates:
            raise CommandError(f"{self.path} is empty; it needs a header that names its columns")

        def merit(header: _Header) -> tuple[int, int, int]:
            names = [folded(cell) for cell in header.cells if cell.strip()]
            return len(expected.intersection(names)), len(names), -header.last_line

        return max(candidates, key=merit)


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
