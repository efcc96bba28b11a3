"""Anyone's decisions, in a file or in memory, as checked columns, a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice
from operator import call
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from betabucket._wire import columns
from betabucket._wire.containers import is_table
from betabucket._wire.nesting import flat_table
from betabucket_cli.console import CommandError
from betabucket_cli.evaluation.options import EvaluationOptions
from betabucket_cli.tables.formats import open_table
from betabucket_cli.tables.names import TextReader
from betabucket_cli.tables.numbers import NumberReader
from betabucket_cli.wording import quoted, suggestion
from betabucket_server.model.limits import VALUE

_BATCH_ROWS = 50_000
_VALUES_REMEMBERED = 4096  # of each column

_RANGES = {
    "reward": (-VALUE, VALUE, "a number within ±1e15"),
    "probability": (5e-324, 1.0, "a probability above 0 and at most 1"),
    "chance": (0.0, 1.0, "a chance from 0 to 1"),
}
_NO_ARM = "the arm is missing; name it, or remove the row"


class Column(NamedTuple):
    name: str
    kind: Literal["arm", "segment", "feature", "number", "text", "reward", "probability", "chance"]


Batch = tuple[Sequence[int], list[Any]]
"""Each row's place in the sheet, and the columns that were asked for."""


class Sheet(Protocol):
    title: str
    unit: str

    def has(self, name: str) -> bool: ...

    def batches(self, wanted: list[Column]) -> Iterator[Batch]: ...


class FileSheet:
    """Read as `import` reads it."""

    def __init__(self, path: Path, expected: list[str], options: EvaluationOptions) -> None:
        self._table = table = open_table(path, expected, options.encoding)
        self._options, self.title, self.unit, self.has = options, str(path), table.unit, table.has
        self._numbers = NumberReader(table, options.decimal)
        self._texts = TextReader(table, options.missing or (), options.not_missing or ())

    def batches(self, wanted: list[Column]) -> Iterator[Batch]:
        table = self._table
        places = [table.column(each.name) for each in wanted]
        readers = [self._reader(each.kind, at) for each, at in zip(wanted, places, strict=True)]
        rows = ((table.position, *map(call, readers, row)) for row in table.rows(places))
        while batch := list(islice(rows, _BATCH_ROWS)):
            positions, *values = map(list, zip(*batch, strict=True))
            yield positions, values

    def _reader(self, kind: str, column: int) -> Callable[[str], object]:
        if kind == "text":
            return lambda value: self._table.name(value).strip()
        read = self._number if kind in (*_RANGES, "number") else self._name
        return lru_cache(_VALUES_REMEMBERED)(partial(read, kind, column))

    def _number(self, kind: str, column: int, value: str) -> float:
        if kind == "number":
            return self._numbers.feature("" if value in self._texts.missing else value, column)
        least, most, wanted = _RANGES[kind]
        if kind == "probability" and not value.strip():
            raise self._table.error("the probability is missing; remove the row", column)
        return self._numbers.within(value, column, least, most, wanted)

    def _name(self, kind: str, column: int, value: str) -> str:
        self._texts.refuse_stray_spaces(value, column)
        if kind == "feature":
            return self._texts.name(value, column, self._options.features_as, "--features-as")
        name = self._texts.name(value, column, self._options.names_as, "--names-as")
        if kind == "arm" and not name:
            raise self._table.error(_NO_ARM, column)
        return name


class FrameSheet:
    """A table of pandas, Polars or Arrow, or a dict of columns, read as the client reads one."""

    title, unit = "the table", "row"

    def __init__(self, frame: Any) -> None:
        if not is_table(frame):
            raise CommandError(f"the log is a {type(frame).__name__}; give a path or a DataFrame")
        self._columns = flat_table(frame, "log")

    def has(self, name: str) -> bool:
        return name in self._columns

    def batches(self, wanted: list[Column]) -> Iterator[Batch]:
        for name, _ in wanted:
            if not self.has(name):
                advice = suggestion(name, list(self._columns))
                raise CommandError(f"the table has no column {quoted(name)}; {advice}")
        values = [self._read(*each) for each in wanted]
        for column, (name, _) in zip(values, wanted, strict=True):
            columns.check_rows(column, name, len(values[0]))
        if len(values[0]):
            yield range(len(values[0])), values

    def _read(self, name: str, kind: str) -> Any:
        if kind not in (*_RANGES, "number"):
            texts = columns.keys(self._columns[name], name)
            if kind == "arm" and not all(texts):
                raise _error(texts.index(""), name, _NO_ARM)
            return texts
        numbers = columns.feature_numbers(self._columns[name], name)
        if kind in _RANGES:
            least, most, wanted = _RANGES[kind]
            for row in np.flatnonzero(~((numbers >= least) & (numbers <= most))):
                raise _error(int(row), name, f"{numbers[row]:g} is not {wanted}")
        return numbers


def _error(row: int, column: str, problem: str) -> CommandError:
    return CommandError(f"the table, row {row}, column {quoted(column)}: {problem}")
