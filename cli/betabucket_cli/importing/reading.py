"""One pass over the file, which checks every row and stores nothing on the server."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeVar

from betabucket import Buckets
from betabucket_cli.console import CommandError
from betabucket_cli.exporting.columns import is_export
from betabucket_cli.importing.layout import Layout
from betabucket_cli.importing.names import NameReader
from betabucket_cli.importing.options import ImportOptions
from betabucket_cli.importing.outcomes import ONE_SUCCESS, OutcomeReader
from betabucket_cli.importing.times import TimeReader
from betabucket_cli.importing.totals import Totals
from betabucket_cli.importing.values import ValueReader
from betabucket_cli.tables.numbers import NumberReader
from betabucket_cli.tables.table import Row, Table, folded

Key = TypeVar("Key")
Value = TypeVar("Value")

_REMEMBERED = 120_000
_ROWS_A_STEP = 10_000
_MOST_TRIALS_IN_A_FILE = 10**14  # their successes, in fixed point, must fit in 127 bits
_TOTAL = re.compile(r"(?:(?:grand)?total[es]?|totaal|sum(?:me)?|gesamt\w*):?")


@dataclass(frozen=True)
class Contents:
    rows: int
    trials: int
    successes: float
    arms: dict[str, int]
    """Each arm, and the line on which it first comes."""
    marks_read_as_names: list[tuple[str, str]]
    doubtful_segment: tuple[str, CommandError] | None
    segments_may_have_twins: bool


def read_contents(
    table: Table,
    layout: Layout,
    buckets: Buckets,
    known_arms: Collection[str],
    options: ImportOptions,
    totals: Totals,
    on_progress: Callable[[float], None],
) -> Contents:
    numbers = NumberReader(table, options.decimal)
    names = NameReader(table, layout, buckets, known_arms, options, numbers)
    read_outcome = OutcomeReader(layout, numbers)
    read_value, totals.has_values = ValueReader(table, layout.value, numbers), bool(layout.value)
    read_hour = None if layout.time is None else TimeReader(table, layout.time).hour

    def outcome(values: Row) -> tuple[int, int, bytes]:
        counts = read_outcome(values[: len(layout.outcome)])
        hour, of_values = read_hour(values[-1]) if read_hour else 0, b""
        if layout.value:
            of_values = read_value.field(
                values[len(layout.outcome) :][: len(layout.value)], counts[1]
            )
        return *counts, totals.outcome_field(*counts, hour, of_values)

    # Values repeat, so each is checked and encoded once, and a row costs three lookups.
    contexts = _Memo[Row, bytes](
        lambda values: totals.context_field(names.context(values)), width=len(layout.context)
    )
    arms = _Memo[str, bytes](lambda value: totals.arm_field(names.arm(value)))
    outcomes = _Memo[Row, tuple[int, int, bytes]](outcome)
    arm_at, rows, all_trials, all_successes = len(layout.context), 0, 0, 0
    fields: list[bytes] = []
    may_have_total = len(layout.outcome) == 2 and not is_export(table)
    total_on_top: tuple[int, int, CommandError] | None = None

    for rows, values in enumerate(table.rows(layout.columns), 1):
        context, arm = contexts[values[:arm_at]], arms[values[arm_at]]
        trials, successes, counts = outcomes[values[arm_at + 1 :]]
        if trials >= all_trials and may_have_total and _is_named_total(values[: arm_at + 1]):
            # A spreadsheet's total, below its rows or above them, would count everything twice.
            refusal = table.error("this row is the total of the others; remove it")
            if _are_equal(trials, successes, all_trials, all_successes):
                raise refusal
            total_on_top = total_on_top or (trials, successes, refusal)
        fields += context, arm, counts
        all_trials += trials
        all_successes += successes
        if not rows % _ROWS_A_STEP:
            totals.add(fields)
            fields.clear()
            if totals.has_long_rows:
                contexts.clear()
            on_progress(table.progress)

    if total_on_top:
        trials, successes, refusal = total_on_top
        if _are_equal(2 * trials, 2 * successes, all_trials, all_successes):
            raise refusal
    if all_trials > _MOST_TRIALS_IN_A_FILE:
        raise table.error("the rows add up to over 1e14 trials; split the file")
    totals.add(fields)
    totals.add_up()
    return Contents(
        rows,
        all_trials,
        all_successes / ONE_SUCCESS,
        names.arms,
        names.marks_read_as_names,
        names.doubtful_segment,
        names.segments_may_have_twins,
    )


class _Memo(dict[Key, Value]):
    """A function's results, forgotten when there are too many. It is faster than `lru_cache`."""

    def __init__(self, function: Callable[[Key], Value], width: int = 1) -> None:
        """`width` is the number of values in a key. Up to four weigh little beside its entry."""
        self._function, self._most = function, _REMEMBERED // max(1, width // 4)

    def __missing__(self, key: Key) -> Value:
        if len(self) >= self._most:
            self.clear()
        value = self[key] = self._function(key)
        return value


def _is_named_total(names: Row) -> bool:
    """`All`, which is pandas's word, counts only as an arm: a real segment is often called that."""
    return names[-1] == "All" or any(_TOTAL.fullmatch(folded(name)) for name in names)


def _are_equal(trials: int, successes: int, all_trials: int, all_successes: int) -> bool:
    """A total of fractions has been rounded, so its successes need only be close."""
    leeway = max(ONE_SUCCESS // 2, all_successes // 1000)
    return 0 < trials == all_trials and abs(successes - all_successes) <= leeway
