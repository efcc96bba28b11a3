"""Totals for each cell, made in a fixed amount of memory and sorted whatever the order of rows."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import duckdb
import msgspec

from betabucket_cli.console import CommandError
from betabucket_cli.importing.outcomes import MOST_TRIALS, ONE_SUCCESS
from betabucket_cli.tables.table import Row
from betabucket_cli.wording import listed

# The server remembers parts by their number, so another size would break the rerun of an import.
PART_CELLS = 5000
MIXED_PART_CELLS = 1000

_encode = msgspec.json.Encoder().encode


class Part(NamedTuple):
    """Some cells, as columns."""

    context: list[list[str]]
    arms: list[str]
    trials: list[int]
    successes: list[float]


class Totals:
    """Collects rows on disk, and then adds them up.

    A row is a line of its cell's names as a JSON array, its trials, and its successes in fixed
    point, with tabs between. One string sorts and groups faster than several would.
    """

    digest: str
    """Once added up: the same for the same totals, whatever file they came from."""

    def __init__(self, database: duckdb.DuckDBPyConnection, folder: Path, mixed: bool) -> None:
        """`mixed` sorts the cells by a hash, for a bandit that learns from them one by one."""
        self._database = database
        self._order, self._part_cells = (
            ("md5_number(cell), cell", MIXED_PART_CELLS) if mixed else ("cell", PART_CELLS)
        )
        self._rows, self._parts = folder / "rows.tsv", folder / "parts.jsonl"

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
        with self._rows.open("ab") as file:
            file.write(b"".join(fields))

    def add_up(self) -> None:
        digest = hashlib.sha256()
        with self._parts.open("wb") as file:
            for part in self._sums():
                line = json.dumps(part).encode() + b"\n"
                digest.update(line)
                file.write(line)
        self.digest = digest.hexdigest()

    def parts(self) -> Iterator[Part]:
        with self._parts.open("rb") as file:
            for line in file:
                yield Part(*msgspec.json.decode(line))

    def _sums(self) -> Iterator[Part]:
        result = self._database.execute(
            f"""SELECT cell, sum(trials)::BIGINT, sum(successes)
            FROM read_csv(?, auto_detect = false, delim = '\t', quote = '', escape = '',
                columns = {{cell: 'VARCHAR', trials: 'BIGINT', successes: 'HUGEINT'}})
            GROUP BY cell ORDER BY {self._order}""",
            [str(self._rows)],
        )
        while rows := result.fetchmany(self._part_cells):
            cells, trials, successes = zip(*rows, strict=True)
            names = msgspec.json.decode(f"[{','.join(cells)}]")
            if max(trials) > MOST_TRIALS:
                cell = listed(names[trials.index(max(trials))])
                raise CommandError(
                    f"the rows for {cell} add up to over 1e12 trials; split the file"
                )
            *context, arms = map(list, zip(*names, strict=True))
            yield Part(context, arms, list(trials), [each / ONE_SUCCESS for each in successes])
