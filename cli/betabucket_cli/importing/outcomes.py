"""A row's reward, or its trials and successes, as exact integers."""

from betabucket_cli.importing.layout import Layout
from betabucket_cli.tables.numbers import read_number
from betabucket_cli.tables.table import Row, Table
from betabucket_cli.wording import quoted

MOST_TRIALS = 10**12
ONE_SUCCESS = 2**80
"""Successes are summed in fixed point, so that the order of the rows cannot change a total."""


class OutcomeReader:
    def __init__(self, table: Table, layout: Layout, decimal: str | None) -> None:
        self._table, self._columns, self._decimal = table, layout.outcome, decimal
        self._marks_shown: set[str] = set()
        """Decimal marks that earlier values needed: "2,661" trials settles what "1,000" is."""

    def __call__(self, values: Row) -> tuple[int, int]:
        if len(values) == 1:
            wanted = "a reward from 0 to 1; for counts, give --trials and --successes"
            return 1, int(self._number(values, 0, 1, wanted) * ONE_SUCCESS)
        trials = int(self._number(values, 0, MOST_TRIALS, "a whole number up to 1e12", whole=True))
        wanted = f"a number from 0 to the row's {trials:,} trials"
        return trials, int(self._number(values, 1, trials, wanted) * ONE_SUCCESS)

    def _number(self, values: Row, at: int, most: int, wanted: str, whole: bool = False) -> float:
        """Try each possible decimal mark, and refuse a value that they leave in doubt."""
        text = values[at]
        if text.isdecimal() and (number := float(text)) <= most:
            return number
        marks = self._decimal or ("," not in text and self._table.decimal) or ".,"
        possible = {
            mark: reading
            for mark in marks
            if (reading := read_number(text, mark)) is not None
            and 0 <= reading <= most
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
        raise self._table.error(problem, self._columns[at])
