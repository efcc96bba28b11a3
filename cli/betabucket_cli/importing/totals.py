"""Totals by hour and cell, made in a fixed amount of memory and sorted however the rows come."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import msgspec

from betabucket_cli.console import CommandError
from betabucket_cli.importing import long_rows
from betabucket_cli.importing.outcomes import MOST_TRIALS, ONE_SUCCESS
from betabucket_cli.importing.values import ONE_VALUE
from betabucket_cli.tables.table import Row
from betabucket_cli.wording import listed

# The server remembers parts by their number, so another size would break the rerun of an import.
PART_CELLS = 5000
MIXED_PART_CELLS = 1000

LONG_CONTEXT = 300  # bytes; at 1,000, some 600,000 distinct ones use up DuckDB's memory

_AS_WRITTEN = "auto_detect = false, delim = '\t', quote = '', escape = ''"
_COLUMNS = "cell: 'VARCHAR', trials: 'BIGINT', successes: 'HUGEINT', "
_COLUMNS += "fractions: 'HUGEINT', hour: 'BIGINT'"
_VALUE_COLUMNS = ", valued: 'HUGEINT', value: 'HUGEINT', value_squares: 'DOUBLE'"

# The names, and the columns of sums: trials, successes, fractions, hours, and any of values.
_Cells = tuple[list[list[str]], list[Sequence[Any]]]
_encode = msgspec.json.Encoder().encode


class Part(NamedTuple):
    """Some cells, as columns."""

    context: list[list[str]]
    arms: list[str]
    trials: list[int]
    successes: list[float]
    hours: list[int] | None = None
    squares: list[float] | None = None
    valued: list[float] | None = None
    values: list[float] | None = None
    value_squares: list[float] | None = None


class Totals:
    """Collects rows on disk, and then adds them up.

    A row is a line of its cell's names as a JSON array, its trials, its successes in fixed point,
    likewise r·(1 − r) for a single reward r, its hour or 0, and any sums of its value, with tabs
    between. One string sorts and groups faster than several would.
    """

    digest: str
    """Once added up: the same for the same totals, whatever file they came from."""
    digest_without_times: str
    """The digest that the same rows have when their times are not read."""

    def __init__(self, database: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self._database = database
        self._rows, self._parts = folder / "rows.tsv", folder / "parts.jsonl"
        self.has_long_rows, self.has_values, self.part_count = False, False, 0

    def context_field(self, context: Row) -> bytes:
        field = _encode(context)[:-1] + b"," if context else b"["
        if len(field) > LONG_CONTEXT:
            self.has_long_rows = True
        return field

    @staticmethod
    def arm_field(arm: str) -> bytes:
        return _encode(arm) + b"]"

    @staticmethod
    def outcome_field(trials: int, successes: int, hour: int, of_values: bytes) -> bytes:
        fraction = successes * (ONE_SUCCESS - successes) // ONE_SUCCESS if trials == 1 else 0
        return b"\t%d\t%d\t%d\t%d%b\n" % (trials, successes, fraction, hour, of_values)

    def add(self, fields: list[bytes]) -> None:
        """Take the three fields of each of some rows."""
        with self._rows.open("ab") as file:
            file.write(b"".join(fields))

    def add_up(self) -> None:
        digest, has_times = hashlib.sha256(), False
        with self._parts.open("wb") as file:
            for part in self._sums(by_hour=True):
                digest.update(_known_by(part))
                has_times |= part.hours is not None
                file.write(_encode(part) + b"\n")
                self.part_count += 1
        self.digest = digest.hexdigest()
        if has_times:
            digest = hashlib.sha256()
            for part in self._sums(by_hour=False):
                digest.update(_known_by(part))
        self.digest_without_times = digest.hexdigest()

    def parts(self) -> Iterator[Part]:
        with self._parts.open("rb") as file:
            for line in file:
                yield Part(*msgspec.json.decode(line))

    def _cells(self, by_hour: bool) -> Iterator[_Cells]:
        sums = (
            long_rows.summed(self._rows, by_hour) if self.has_long_rows else self._summed(by_hour)
        )
        while rows := list(islice(sums, PART_CELLS)):
            cells, *columns = zip(*rows, strict=True)
            yield _decoded(cells), [*columns]

    def _summed(self, by_hour: bool) -> Iterator[tuple[Any, ...]]:
        result = self._database.execute(
            f"""SELECT cell, {self._sums_of(_COLUMNS, by_hour)}
            GROUP BY hour, cell ORDER BY hour, cell""",
            [str(self._rows)],
        )
        while rows := result.fetchmany(PART_CELLS):
            yield from rows

    def _sums_of(self, columns: str, by_hour: bool) -> str:
        """SQL for the sums of the rows in a file, whose path is its one parameter."""
        sums = "sum(trials)::BIGINT, sum(successes), sum(fractions), hour"
        if self.has_values:
            sums += ", sum(valued), sum(value), sum(value_squares)"
            columns += _VALUE_COLUMNS
        rows = f"read_csv(?, {_AS_WRITTEN}, columns = {{{columns}}})"
        return f"{sums} FROM {rows if by_hour else f'(SELECT * REPLACE (0 AS hour) FROM {rows})'}"

    def _sums(self, by_hour: bool) -> Iterator[Part]:
        for names, (trials, successes, fractions, hours, *of_values) in self._cells(by_hour):
            if max(trials) > MOST_TRIALS:
                cell = listed(names[trials.index(max(trials))])
                raise CommandError(
                    f"the rows for {cell} add up to over 1e12 trials; split the file"
                )
            *context, arms = map(list, zip(*names, strict=True))
            rewards = [each / ONE_SUCCESS for each in successes]
            part = Part(context, arms, list(trials), rewards, list(hours) if hours[0] else None)
            if any(fractions):
                squares = [(s - f) / ONE_SUCCESS for s, f in zip(successes, fractions, strict=True)]
                part = part._replace(squares=squares)
            if of_values:
                valued, values, value_squares = of_values
                part = part._replace(
                    valued=[each / ONE_SUCCESS for each in valued],
                    values=[each / ONE_VALUE for each in values],
                    value_squares=list(value_squares),
                )
            yield part


class MixedTotals(Totals):
    """Totals in the order of a hash, for `Features`, which learns badly from sorted rows.

    A context may have hundreds of values, and DuckDB runs out of memory on such long rows. So it
    goes in a file of its own, and a row has its place there and, in its cell, only its digest.
    """

    def __init__(self, database: duckdb.DuckDBPyConnection, folder: Path) -> None:
        super().__init__(database, folder)
        self._contexts, self._length = folder / "contexts.jsonl", 0
        self._unwritten: list[bytes] = []

    def context_field(self, context: Row) -> bytes:
        line, place = _encode(context) + b"\n", self._length
        self._unwritten.append(line)
        self._length += len(line)
        return b'%d\t["%s",' % (place, hashlib.sha256(line).hexdigest()[:32].encode())

    def add(self, fields: list[bytes]) -> None:
        super().add(fields)
        with self._contexts.open("ab") as file:
            file.writelines(self._unwritten)
        self._unwritten.clear()

    def _cells(self, by_hour: bool) -> Iterator[_Cells]:
        result = self._database.execute(
            f"""SELECT min(place), cell, {self._sums_of("place: 'BIGINT', " + _COLUMNS, by_hour)}
            GROUP BY hour, cell ORDER BY hour, md5_number(cell), cell""",
            [str(self._rows)],
        )
        with self._contexts.open("rb") as contexts:
            while rows := result.fetchmany(MIXED_PART_CELLS):
                places, cells, *columns = zip(*rows, strict=True)
                names = []
                for place, (_, arm) in zip(places, _decoded(cells), strict=True):
                    contexts.seek(place)
                    names.append([*msgspec.json.decode(contexts.readline()), arm])
                yield names, [*columns]


def _known_by(part: Part) -> bytes:
    """Bandits remember digests of this, so it must not change."""
    hours = [part.hours] if part.hours else []
    values = [part.valued, part.values] if part.values else []
    columns = [part.context, part.arms, part.trials, part.successes, *hours, *values]
    return json.dumps(columns).encode() + b"\n"


def _decoded(cells: Sequence[str]) -> Any:
    return msgspec.json.decode(f"[{','.join(cells)}]")
