"""One pass over the file, which checks every row and stores nothing on the server."""

from collections.abc import Callable
from dataclasses import dataclass

from betabucket import Buckets
from betabucket_cli.exporting import is_export
from betabucket_cli.importing.cells import CellReader
from betabucket_cli.importing.layout import Layout
from betabucket_cli.importing.outcomes import ONE_SUCCESS, OutcomeReader
from betabucket_cli.importing.totals import Subtotals, Totals
from betabucket_cli.tables import Table
from betabucket_cli.tables.table import Row, folded

_HELD = 50_000
_ROWS_A_STEP = 100_000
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
    subtotals: Subtotals,
    on_progress: Callable[[float], None],
) -> Contents:
    read_cell = CellReader(table, layout, buckets)
    read_outcome = OutcomeReader(table, layout, decimal)
    # Both are keyed by the values as written, so that each is checked once and not on every row.
    cells: dict[Row, _Cell] = {}
    outcomes: dict[Row, tuple[int, int]] = {}
    split, rows, all_trials, all_successes = -len(layout.outcome), 0, 0, 0

    for rows, values in enumerate(table.rows(layout.columns), 1):
        where, what = values[:split], values[split:]
        if (cell := cells.get(where)) is None:
            if len(cells) == _HELD:
                _flush(cells, subtotals)
            cell = cells[where] = _Cell(read_cell(where))
        if (outcome := outcomes.get(what)) is None:
            if len(outcomes) == _HELD:
                outcomes.clear()
            outcome = outcomes[what] = read_outcome(what)
        trials, successes = outcome
        if trials == all_trials and successes == all_successes and rows > 2:
            _refuse_footer(table, where)
        cell.trials += trials
        cell.successes += successes
        all_trials += trials
        all_successes += successes
        if not rows % _ROWS_A_STEP:
            on_progress(table.progress)

    if all_trials > _MOST_TRIALS_IN_A_FILE:
        raise table.error("the rows add up to over 1e14 trials; split the file")
    _flush(cells, subtotals)
    return Contents(
        rows, all_trials, all_successes / ONE_SUCCESS, read_cell.arms, subtotals.total()
    )


@dataclass(slots=True)
class _Cell:
    names: Row
    trials: int = 0
    successes: int = 0


def _flush(cells: dict[Row, _Cell], subtotals: Subtotals) -> None:
    subtotals.add((cell.names, cell.trials, cell.successes) for cell in cells.values())
    cells.clear()


def _refuse_footer(table: Table, names: Row) -> None:
    """A spreadsheet's total would count everything twice."""
    if _FOOTERS.intersection(folded(name).rstrip(":") for name in names) and not is_export(table):
        raise table.error("this row is the total of those above it; remove it")
