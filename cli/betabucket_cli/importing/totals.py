"""Totals for each cell, made in a fixed amount of memory and sorted whatever the order of rows."""

import hashlib
import json
from collections.abc import Iterator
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

_encode = msgspec.json.Encoder().encode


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


class Spool:
    """Collects rows on disk, and then adds them up.

    A row is a line of its cell's names as a JSON array, its trials, and its successes in fixed
    point, with tabs between. One string sorts and groups faster than several would.
    """

    def __init__(self, database: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self._database, self._path = database, folder / "rows.tsv"
        self._path.touch()

    @staticmethod
    def context_field(context: Row) -> bytes:
        return b"[" + b"".join([_encode(value) + b"," for value in context])

    @staticmethod
    def arm_field(arm: str) -> bytes:
        return _encode(arm) + b"]"

    @staticmethod
    def outcome_field(trials: int, successes: int) -> bytes:
        return b"\t%d\t%d\n" % (trials, successes)

    def add(self, fields: list[bytes]) -> None:
        """Take the three fields of each of some rows."""
        with self._path.open("ab") as file:
            file.write(b"".join(fields))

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
def open_spool() -> Iterator[Spool]:
    with scratch_database() as (database, folder):
        try:
            yield Spool(database, folder)
        except duckdb.Error as error:
            reason = str(error).partition("\n")[0]
            raise CommandError(f"the rows could not be added up in {folder}: {reason}") from None
