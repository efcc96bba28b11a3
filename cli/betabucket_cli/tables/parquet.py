"""Parquet, through DuckDB. Columns are chosen by number, so no name of the user's becomes SQL."""

import hashlib
import shutil
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from betabucket_cli.console import CommandError
from betabucket_cli.tables.fingerprints import digest_of
from betabucket_cli.tables.json_lines import write_json_lines
from betabucket_cli.tables.partitions import data_files, partition_values
from betabucket_cli.tables.scratch import scratch_database
from betabucket_cli.tables.table import Columns, Row, Table
from betabucket_cli.wording import quoted

_ROWS_FETCHED = 10_000
_SQL_TYPES = {str: "VARCHAR", int: "BIGINT", float: "DOUBLE"}

# As `float_text` and the client write them: 3.0 is "3", and NaN is missing. Calling those for each
# value would double the time to read a row, so this is SQL, and a test holds them together.
_FLOAT_AS_TEXT = """CASE WHEN isnan({0}) THEN ''
    WHEN {0} <> trunc({0}) OR isinf({0}) THEN {0}::VARCHAR
    WHEN abs({0}) < pow(2, BITS) THEN {0}::BIGINT::VARCHAR
    WHEN {0} = try_cast(printf('%.1e', {0}) AS TYPE) THEN printf('%.0f', {0})
    ELSE printf('%.16e', {0}) END"""
_AS_TEXT = {
    "float": _FLOAT_AS_TEXT.replace("BITS", "24").replace("TYPE", "FLOAT"),
    "double": _FLOAT_AS_TEXT.replace("BITS", "53").replace("TYPE", "DOUBLE"),
    "decimal": "CASE WHEN {0} = trunc({0}) THEN {0}::HUGEINT::VARCHAR ELSE {0}::VARCHAR END",
    "blob": "decode({0})",
}


class _File(NamedTuple):
    path: Path
    length: int
    texts: dict[str, str | None]
    """By column, the SQL for its text, or None if it holds lists or maps."""
    partition: dict[str, str]


class ParquetTable(Table):
    """A file, or a folder of them. Structs' fields go by their path, as `user.country`."""

    unit = "row"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        paths = list(data_files(path)) if path.is_dir() else [path]
        if not paths:
            raise CommandError(f"{path} is a folder with no Parquet file in it")
        with self._reader() as reader:
            self._files = [self._describe(each, reader) for each in paths]
        self._ends = list(accumulate(file.length for file in self._files))
        names = (name for file in self._files for name in (*file.texts, *file.partition))
        self.columns = list(dict.fromkeys(names))
        self._stored = {name for file in self._files for name in file.texts}

    def is_typed(self, column: int) -> bool:
        """A partition's value is the text of a folder's name."""
        return self.columns[column] in self._stored

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        self.position = 0
        names = [self.columns[column] for column in columns]
        with self._reader() as reader:
            for file in self._files:
                texts = ", ".join(_text_of(name, file) for name in names)
                constants = [file.partition.get(n, "") for n in names if n not in file.texts]
                result = reader.select(file.path, texts, constants)
                while block := result.fetchmany(_ROWS_FETCHED):
                    self.progress = self.position / self._ends[-1]
                    for row in block:
                        self.position += 1
                        if any(row):
                            yield row

    def fingerprints(self) -> list[str]:
        if not self.path.is_dir():
            return [digest_of(self.path)]
        return [hashlib.sha256("".join(self._digests).encode()).hexdigest()]

    def piece_fingerprints(self) -> list[str]:
        return self._digests if self.path.is_dir() else []

    @cached_property
    def _digests(self) -> list[str]:
        return sorted({digest_of(file.path) for file in self._files if file.length})

    def _place(self) -> str:
        at = min(bisect_left(self._ends, self.position), len(self._files) - 1)
        file = self._files[at]
        return f"{file.path}, row {self.position - self._ends[at] + file.length}"

    def _describe(self, path: Path, reader: "_Reader") -> _File:
        texts: dict[str, str | None] = {}
        described = reader.select(path, "*", rest="LIMIT 0").description
        for at, (name, kind, *_) in enumerate(described, 1):
            for leaf, text in _leaves(name, kind, f"#{at}"):
                if leaf in texts:
                    raise CommandError(f"{path} has 2 columns {quoted(leaf)}; rename one")
                texts[leaf] = text
        ((length,),) = reader.select(path, "count(*)").fetchall()
        return _File(path, length, texts, partition_values(path, self.path))

    @contextmanager
    def _reader(self) -> Iterator["_Reader"]:
        with scratch_database(f"{self.path} cannot be read as Parquet") as scratch:
            yield _Reader(*scratch)


class _Reader:
    def __init__(self, database: duckdb.DuckDBPyConnection, folder: Path) -> None:
        database.execute("SET memory_limit = '4GB'")  # a row group cannot spill
        database.execute("SET enable_external_file_cache = false")
        self._database, self._link = database, folder / "input"

    def select(self, path: Path, what: str, values: Sequence[str] = (), rest: str = "") -> Any:
        # DuckDB would take the real path for a pattern, a URL or Hive partitions.
        self._link.unlink(missing_ok=True)
        self._link.symlink_to(path.resolve())
        query = f"SELECT {what} FROM read_parquet(?, hive_partitioning = false) {rest}"
        try:
            return self._database.execute(query, [*values, str(self._link)])
        except duckdb.InvalidInputException as error:
            reason = str(error).partition("\n")[0].replace(str(self._link), path.name)
            raise CommandError(f"{path} cannot be read as Parquet: {reason}") from None


def _leaves(name: str, kind: Any, value: str) -> Iterator[tuple[str, str | None]]:
    if kind.id == "struct":
        for at, (field, inner) in enumerate(kind.children, 1):
            yield from _leaves(f"{name}.{field}", inner, f"struct_extract_at({value}, {at})")
    elif kind.id in ("list", "array", "map"):
        yield name, None
    else:
        yield name, f"coalesce({_AS_TEXT.get(kind.id, '{0}::VARCHAR').format(value)}, '')"


def _text_of(name: str, file: _File) -> str:
    """A parameter stands for a partition's value, or for a column that only other files have."""
    if (text := file.texts.get(name, "?")) is None:
        raise CommandError(f"{file.path}: column {quoted(name)} is nested; give single values")
    return text


def write_parquet(path: Path, columns: Columns) -> None:
    types = {name: _SQL_TYPES[kind] for name, (kind, _) in columns.items()}
    with scratch_database("the table could not be written") as (database, folder):
        rows, table = folder / "rows.jsonl", folder / "table.parquet"
        write_json_lines(rows, columns)
        relation = database.read_json(str(rows), columns=types, format="newline_delimited")
        relation.write_parquet(str(table))
        shutil.copyfile(table, path)
