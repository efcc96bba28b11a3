"""One pass over the file, which checks every row and stores nothing on the server."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from betabucket import Buckets
from betabucket_cli.exporting import is_export
from betabucket_cli.importing.cells import CellReader
from betabucket_cli.importing.layout import Layout
from betabucket_cli.importing.outcomes import ONE_SUCCESS, OutcomeReader
from betabucket_cli.importing.totals import Tally, Totals
from betabucket_cli.tables import Table
from betabucket_cli.tables.table import Row, folded

Key = TypeVar("Key")
Value = TypeVar("Value")

_REMEMBERED = 120_000
_ROWS_A_STEP = 10_000
_MOST_TRIALS_IN_A_FILE = 10**14  # their successes, in fixed point, must fit in 127 bits
_FOOTERS = {"total", "totals", "grandtotal", "sum"}


@dataclass(frozen=True)
class Contents:
    rows: int
    trials: int
    successes: float
    arms: dict[str, int]
    """Each arm, and the line on which it first comes."""
    totals: Totals


def read_contents(
    table: Table,
    layout: Layout,
    buckets: Buckets,
    decimal: str | None,
    tally: Tally,
    on_progress: Callable[[float], None],
) -> Contents:
    cells, read_outcome = CellReader(table, layout, buckets), OutcomeReader(table, layout, decimal)

    def outcome(values: Row) -> tuple[int, int, bytes]:
        counts = read_outcome(values)
        return *counts, tally.outcome_field(*counts)

    # Values repeat, so each is checked and encoded once, and a row costs three lookups.
    contexts = _Memo[Row, bytes](lambda values: tally.context_field(cells.context(values)))
    arms = _Memo[str, bytes](lambda value: tally.arm_field(cells.arm(value)))
    outcomes = _Memo[Row, tuple[int, int, bytes]](outcome)
    arm_at, rows, all_trials, all_successes = len(layout.context), 0, 0, 0
    fields: list[bytes] = []

    for rows, values in enumerate(table.rows(layout.columns), 1):
        context, arm = contexts[values[:arm_at]], arms[values[arm_at]]
        trials, successes, counts = outcomes[values[arm_at + 1 :]]
        if trials == all_trials and successes == all_successes and rows > 2:
            _refuse_footer(table, values[: arm_at + 1])
        fields += context, arm, counts
        all_trials += trials
        all_successes += successes
        if not rows % _ROWS_A_STEP:
            tally.add(fields)
            fields.clear()
            on_progress(table.progress)

    if all_trials > _MOST_TRIALS_IN_A_FILE:
        raise table.error("the rows add up to over 1e14 trials; split the file")
    tally.add(fields)
    return Contents(rows, all_trials, all_successes / ONE_SUCCESS, cells.arms, tally.total())


class _Memo(dict[Key, Value]):
    """A function's results, forgotten when there are too many. A hit runs no Python code."""

    def __init__(self, function: Callable[[Key], Value]) -> None:
        self._function = function

    def __missing__(self, key: Key) -> Value:
        if len(self) >= _REMEMBERED:
            self.clear()
        value = self[key] = self._function(key)
        return value


def _refuse_footer(table: Table, names: Row) -> None:
    """A spreadsheet's total would count everything twice."""
    if _FOOTERS.intersection(folded(name).rstrip(":") for name in names) and not is_export(table):
        raise table.error("this row is the total of those above it; remove it")
