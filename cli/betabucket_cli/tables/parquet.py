"""Parquet, through DuckDB. Columns are chosen by number, so no name of the user's becomes SQL."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from betabucket_cli.console import CommandError
from betabucket_cli.tables.json_lines import write_json_lines
from betabucket_cli.tables.scratch import scratch_database
from betabucket_cli.tables.table import Columns, Row, Table
from betabucket_cli.wording import quoted

_ROWS_FETCHED = 10_000
_SQL_TYPES = {str: "VARCHAR", int: "BIGINT", float: "DOUBLE"}

# As the client writes them: 3.0 is "3", and NaN is missing. Calling the client for each value would
# double the time to read a row, so this is SQL, and a test holds the two together.
_FRACTION_AS_TEXT = """CASE WHEN isnan({0}) THEN ''
    WHEN {0} = trunc({0}) AND abs({0}) < 1e38 THEN {0}::HUGEINT::VARCHAR ELSE {0}::VARCHAR END"""
_AS_TEXT = dict.fromkeys(["FLOAT", "DOUBLE", "DECIMAL"], _FRACTION_AS_TEXT) | {
    "BLOB": "decode({0})"
}


class ParquetTable(Table):
    unit = "row"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._query("DESCRIBE SELECT *") as result:
            described = result.fetchall()
        self.columns = [name for name, *_ in described]
        self._types = [kind for _, kind, *_ in described]
        with self._query("SELECT count(*)") as result:
            ((self._length,),) = result.fetchall()

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        self.position = 0
        with self._query(f"SELECT {', '.join(map(self._as_text, columns))}") as result:
            while block := result.fetchmany(_ROWS_FETCHED):
                self.progress = self.position / self._length
                for row in block:
                    self.position += 1
                    if any(row):
                        yield row

    def fingerprints(self) -> list[str]:
        with self.path.open("rb") as file:
            return [hashlib.file_digest(file, "sha256").hexdigest()]

    def _as_text(self, column: int) -> str:
        kind = self._types[column].partition("(")[0]
        if kind in ("STRUCT", "MAP") or self._types[column].endswith("]"):
            name = quoted(self.columns[column])
            raise CommandError(f"{self.path}: column {name} is nested; give single values")
        return f"coalesce({_AS_TEXT.get(kind, '{0}::VARCHAR').format(f'#{column + 1}')}, '')"

    @contextmanager
    def _query(self, select: str) -> Iterator[duckdb.DuckDBPyConnection]:
        with scratch_database(f"{self.path} cannot be read as Parquet") as (database, folder):
            # DuckDB would take the real path for a pattern, a URL or Hive partitions.
            link = folder / "input"
            link.symlink_to(self.path.resolve())
            database.execute("SET memory_limit = '4GB'")  # a row group cannot spill
            database.execute("SET enable_external_file_cache = false")
            source = "read_parquet(?, hive_partitioning = false)"
            yield database.execute(f"{select} FROM {source}", [str(link)])


def write_parquet(path: Path, columns: Columns) -> None:
    types = {name: _SQL_TYPES[kind] for name, (kind, _) in columns.items()}
    with scratch_database("the table could not be written") as (database, folder):
        rows, table = folder / "rows.jsonl", folder / "table.parquet"
        write_json_lines(rows, columns)
        relation = database.read_json(str(rows), columns=types, format="newline_delimited")
        relation.write_parquet(str(table))
        shutil.copyfile(table, path)
