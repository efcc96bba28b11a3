"""A row's reward, or its trials and successes, as exact integers."""

from betabucket_cli.importing.layout import Layout
from betabucket_cli.tables.numbers import NumberReader
from betabucket_cli.tables.table import Row

MOST_TRIALS = 10**12
ONE_SUCCESS = 2**80
"""Successes are summed in fixed point, so that the order of the rows cannot change a total."""


class OutcomeReader:
    def __init__(self, layout: Layout, numbers: NumberReader) -> None:
        self._columns, self._numbers = layout.outcome, numbers

    def __call__(self, values: Row) -> tuple[int, int]:
        if len(values) == 1:
            wanted = "a reward from 0 to 1; for counts, give --trials and --successes"
            return 1, int(self._number(values, 0, 1, wanted) * ONE_SUCCESS)
        trials = int(self._number(values, 0, MOST_TRIALS, "a whole number up to 1e12", whole=True))
        wanted = f"a number from 0 to the row's {trials:,} trials"
        return trials, int(self._number(values, 1, trials, wanted) * ONE_SUCCESS)

    def _number(self, values: Row, at: int, most: int, wanted: str, whole: bool = False) -> float:
        return self._numbers.within(values[at], self._columns[at], 0, most, wanted, whole)
