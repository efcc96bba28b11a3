"""The first sheet of an Excel workbook, through calamine, which holds the sheet in memory."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from betabucket_cli.console import CommandError
from betabucket_cli.tables.fingerprints import digests_of_beginnings
from betabucket_cli.tables.header import ROWS_ABOVE_HEADER, column_names, header_merit
from betabucket_cli.tables.table import Row, Table, float_text
from betabucket_cli.wording import quoted

# Excel keeps 15 digits of a number. A longer one gets scientific notation, and so is no name.
_EXACT_BELOW = 1e15


class SpreadsheetTable(Table):
    unit = "row"
    decimal = None  # of numbers that were entered as text

    def __init__(self, path: Path, expected: Collection[str]) -> None:
        super().__init__(path)
        self._sheet = _first_sheet(path)
        self.title = f"the first sheet of {path}, {quoted(self._sheet.name)},"
        self._latest_row: list[Any] = []
        top = {
            number: cells
            for number, row in islice(self._numbered_rows(), ROWS_ABOVE_HEADER)
            if any(map(str.strip, cells := list(map(_text, row))))
        }
        if not top:
            problem = "has an empty first sheet; it needs a header that names its columns"
            raise CommandError(f"{path} {problem}")
        self._header_row = max(top, key=lambda number: header_merit(top[number], number, expected))
        self.columns = column_names(top[self._header_row])

    def is_typed(self, column: int) -> bool:
        """A sheet has no null, and text that was pasted into it stays text."""
        return False

    def holds_number(self, column: int) -> bool:
        return isinstance(self._latest_row[column], int | float)

    def has_stray_spaces(self, value: str) -> bool:
        return value != value.strip()

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        header = tuple(self.columns[column] for column in columns)
        self._refuse_merged_cells(columns)
        for number, row in self._numbered_rows():
            self.position, self.progress = number, number / (self._sheet.total_height + 1)
            if number > self._header_row and any(str(cell).strip() for cell in row):
                self._latest_row = row
                values = tuple([_text(row[column]) for column in columns])
                if values != header:
                    yield values

    def fingerprints(self) -> list[str]:
        """Of the cells, so that a sheet that has grown, or was saved again, is known."""
        rows = ("\t".join(map(_text, row)) for _, row in self._numbered_rows())
        return digests_of_beginnings(rows)

    def _refuse_merged_cells(self, columns: Sequence[int]) -> None:
        """All but the first are stored as empty, and would pass for missing values."""
        _, margin = self._sheet.start or (0, 0)
        for (top, left), (bottom, right) in sorted(self._sheet.merged_cell_ranges):
            for column in columns:
                if bottom >= self._header_row and left <= column + margin <= right:
                    self.position = top + 1
                    raise self.error("cells are merged; unmerge them, and fill in each", column)

    def _numbered_rows(self) -> Iterator[tuple[int, list[Any]]]:
        rows = self._sheet.iter_rows(preserve_errors=True) if self._sheet.start else iter(())
        return enumerate(rows, 1)


def _first_sheet(path: Path) -> CalamineSheet:
    """The first that a reader sees: not a hidden one, nor a chart."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            for sheet in book.sheets_metadata:
                if (sheet.typ, sheet.visible) == (
                    SheetTypeEnum.WorkSheet,
                    SheetVisibleEnum.Visible,
                ):
                    return book.get_sheet_by_name(sheet.name, load_merged_cells=True)
    except CalamineError as error:
        raise CommandError(f"{path} cannot be read as a workbook: {error}") from None
    raise CommandError(f"{path} has no visible sheet")


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float):
        return float_text(float(cell)) if abs(cell) < _EXACT_BELOW else f"{cell:.14E}"
    return cell.value if isinstance(cell, CellError) else str(cell)
