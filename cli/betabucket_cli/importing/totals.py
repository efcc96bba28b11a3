"""Totals for each cell, made in a fixed amount of memory and sorted whatever the order of rows."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import duckdb
import msgspec

from betabucket_cli.console import CommandError
from betabucket_cli.importing.outcomes import MOST_TRIALS, ONE_SUCCESS
from betabucket_cli.tables.scratch import scratch_database
from betabucket_cli.tables.table import Row
from betabucket_cli.wording import listed

# The server remembers parts by their number, so another size would break the rerun of an import.
PART_CELLS = 5000


class Part(NamedTuple):
    """Some cells, as columns."""

    context: list[list[str]]
    arms: list[str]
    trials: list[int]
    successes: list[float]


@dataclass(frozen=True)
class Totals:
    digest: str
    """The same for the same totals, whatever file they came from."""
    stored: Path

    def parts(self) -> Iterator[Part]:
        with self.stored.open("rb") as file:
            for line in file:
                yield Part(*msgspec.json.decode(line))


class Subtotals:
    """Collects subtotals on disk, and then adds them up."""

    def __init__(self, database: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self._database, self._path = database, folder / "subtotals.tsv"
        self._path.touch()

    def add(self, subtotals: Iterable[tuple[Row, int, int]]) -> None:
        """Take (names, trials, successes in fixed point). A cell may come any number of times."""
        # Names travel as one string of JSON, which sorts and groups faster than a list would.
        encode = msgspec.json.Encoder().encode
        with self._path.open("ab") as file:
            for names, trials, successes in subtotals:
                file.write(b"%b\t%d\t%d\n" % (encode(names), trials, successes))

    def total(self) -> Totals:
        digest, stored = hashlib.sha256(), self._path.with_name("parts.jsonl")
        with stored.open("wb") as file:
            for part in self._parts():
                line = json.dumps(part).encode() + b"\n"
                digest.update(line)
                file.write(line)
        return Totals(digest.hexdigest(), stored)

    def _parts(self) -> Iterator[Part]:
        result = self._database.execute(
            """SELECT cell, sum(trials)::BIGINT, sum(successes)
            FROM read_csv(?, auto_detect = false, delim = '\t', quote = '', escape = '',
                columns = {cell: 'VARCHAR', trials: 'BIGINT', successes: 'HUGEINT'})
            GROUP BY cell ORDER BY cell""",
            [str(self._path)],
        )
        while rows := result.fetchmany(PART_CELLS):
            cells, trials, successes = zip(*rows, strict=True)
            names = msgspec.json.decode(f"[{','.join(cells)}]")
            if max(trials) > MOST_TRIALS:
                cell = listed(names[trials.index(max(trials))])
                raise CommandError(
                    f"the rows for {cell} add up to over 1e12 trials; split the file"
                )
            *context, arms = map(list, zip(*names, strict=True))
            yield Part(context, arms, list(trials), [each / ONE_SUCCESS for each in successes])


@contextmanager
def subtotals() -> Iterator[Subtotals]:
    with scratch_database() as (database, folder):
        try:
            yield Subtotals(database, folder)
        except duckdb.Error as error:
            reason = str(error).partition("\n")[0]
            raise CommandError(f"the rows could not be added up in {folder}: {reason}") from None
