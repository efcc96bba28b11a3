"""A folder of Parquet files, as Spark and Hive write it: country=DE/day=1/part-0.parquet."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from betabucket_cli.console import CommandError

_NULL = "__HIVE_DEFAULT_PARTITION__"
_HAS_OLD_VERSIONS = "is a table whose files may hold deleted rows; write it out as plain Parquet"
_REFUSED = {
    "_delta_log": _HAS_OLD_VERSIONS,
    ".hoodie": _HAS_OLD_VERSIONS,
    "_temporary": "is still being written, or its job failed: it has a folder _temporary",
}


def data_files(folder: Path) -> Iterator[Path]:
    """In order, without what Spark passes over too, such as _SUCCESS and checksums."""
    for name in sorted(os.listdir(folder)):
        path = folder / name
        if name in _REFUSED:
            raise CommandError(f"{folder} {_REFUSED[name]}")
        if name.startswith((".", "_")) and "=" not in name:
            continue
        if path.is_dir():
            yield from data_files(path)
        elif path.stat().st_size:  # S3 marks its folders with empty files
            yield path


def partition_values(file: Path, folder: Path) -> dict[str, str]:
    """DuckDB's reading of these would take the value NULL for a missing one."""
    pairs = (part.partition("=") for part in file.relative_to(folder).parts[:-1] if "=" in part)
    return {unquote(name): "" if value == _NULL else unquote(value) for name, _, value in pairs}
