"""DuckDB, kept to a temporary folder: it sees no path of the user's, and downloads nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

_MEMORY = "160MB"


@contextmanager
def scratch_database() -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """A database that spills to disk past a fixed amount of memory, and its folder."""
    with TemporaryDirectory(prefix="betabucket-") as folder:
        options: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": _MEMORY,
            "temp_directory": f"{folder}/spill",
            "threads": 1,
        }
        with duckdb.connect(config=options) as database:
            database.execute("SET enable_progress_bar = false")
            yield database, Path(folder)
