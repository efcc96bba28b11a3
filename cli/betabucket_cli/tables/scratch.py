"""DuckDB, kept to a temporary folder: it sees no path of the user's, and downloads nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from betabucket_cli.console import CommandError

_MEMORY = "160MB"


@contextmanager
def scratch_database(failure: str) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """A database that spills to disk past a fixed amount of memory, and its folder.

    If DuckDB fails, the error is `failure` and then its reason.
    """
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
            try:
                yield database, Path(folder)
            except duckdb.Error as error:
                reason = str(error).partition("\n")[0].replace(f"{folder}/", "")
                raise CommandError(f"{failure}: {reason}") from None
