"""Which reader or writer a file's extension calls for."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from betabucket_cli.console import CommandError
from betabucket_cli.files import check_writable, rewriting
from betabucket_cli.tables.delimited import DelimitedTable, write_delimited
from betabucket_cli.tables.json_lines import JsonLinesTable, write_json_lines
from betabucket_cli.tables.parquet import ParquetTable, write_parquet
from betabucket_cli.tables.spreadsheet import SpreadsheetTable
from betabucket_cli.tables.table import Columns, Table

_WRITERS: dict[str, Callable[[Path, Columns], None]] = {
    ".csv": write_delimited,
    ".tsv": partial(write_delimited, delimiter="\t"),
    ".jsonl": write_json_lines,
    ".ndjson": write_json_lines,
    ".parquet": write_parquet,
}


def open_table(path: Path, expected: Sequence[str] = (), encoding: str = "utf-8") -> Table:
    """Read a file's header. The `expected` columns tell it from any title above it."""
    if path.is_dir():
        return ParquetTable(path)
    if not path.is_file():
        raise CommandError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    extension = Path(path.name.lower().removesuffix(".gz")).suffix
    if extension in (".csv", ".tsv", ".txt"):
        return DelimitedTable(path, encoding, expected)
    if extension in (".jsonl", ".ndjson", ".json"):
        return JsonLinesTable(path, encoding, expected)
    if extension == ".parquet":
        return ParquetTable(path)
    if path.suffix.lower() == ".xlsx":
        return SpreadsheetTable(path, expected)
    raise _unknown_format(path, ".csv, .tsv, .jsonl, .parquet or .xlsx")


def writer_for(path: Path) -> Callable[[Columns], None]:
    """Check the path now. The function returned replaces the file whole, or not at all."""
    if (write := _WRITERS.get(path.suffix.lower())) is None:
        raise _unknown_format(path, ".csv, .tsv, .jsonl or .parquet")
    check_writable(path)

    def replace(columns: Columns) -> None:
        with rewriting(path) as draft:
            write(draft, columns)

    return replace


def _unknown_format(path: Path, known: str) -> CommandError:
    return CommandError(f"{path} is in no known format; use {known}")
