"""Finds a bandit's files in the folder of `serve --decision-log`, and opens them as tables."""

from datetime import UTC, datetime
from pathlib import Path

from duckdb import DuckDBPyConnection

from betabucket_cli.console import CommandError
from betabucket_cli.tables.partitions import data_files, partition_values
from betabucket_cli.wording import listed, quoted, suggestion
from betabucket_server.model.limits import LATEST_TIME

_SMALL_BYTES = 256 * 1024
_FILES_AT_ONCE = 500
_ROWS_AT_ONCE = 2048  # since a row may hold thousands of candidates

# What is read of the tables that a log may lack.
_OPTIONAL_TABLES = {
    "outcomes": "id VARCHAR, time TIMESTAMPTZ, sequence BIGINT, reward DOUBLE, value DOUBLE,"
    " retracted BOOLEAN",
    "withdrawals": "request_id VARCHAR, request_row INTEGER",
    "dropped": "until TIMESTAMPTZ, kind VARCHAR, rows BIGINT",
}


def is_decision_log(path: Path) -> bool:
    return any((path / "decisions").glob("bandit=*"))


def find_bandit(folder: Path, named: str | None, preferred: str | None) -> str:
    decisions = folder / "decisions"
    names = [
        partition_values(each / "file", decisions)["bandit"]
        for each in sorted(decisions.glob("bandit=*"))
    ]
    name = named or (names[0] if len(names) == 1 else preferred)
    if name is not None and name in names:
        return name
    if named:
        advice = suggestion(named, names)
        raise CommandError(f"{folder} has no decision of {quoted(named)}; {advice}")
    raise CommandError(f"{folder} holds {listed(names)}; give --bandit NAME")


def open_tables(
    database: DuckDBPyConnection, scratch: Path, folder: Path, bandit: str, since: float
) -> None:
    """Days before `since` are not read: no row is in an earlier day than its decision."""
    first_day = f"day={datetime.fromtimestamp(min(max(since, 0), LATEST_TIME), UTC):%Y-%m-%d}"
    database.execute("SET enable_external_file_cache = false")
    for table in ("decisions", *_OPTIONAL_TABLES):
        # DuckDB would take the real path for a pattern or a URL.
        (link := scratch / table).symlink_to((folder / table / f"bandit={bandit}").resolve())
        days = [day for day in sorted(link.glob("day=*")) if day.name >= first_day]
        files = [str(each) for day in days for each in data_files(day) if each.suffix == ".parquet"]
        small = {file for file in files if Path(file).stat().st_size < _SMALL_BYTES}
        if len(small) > _FILES_AT_ONCE:
            large = [file for file in files if file not in small]
            files = large + _merged(database, sorted(small), prefix=str(link))
        if files:
            database.read_parquet(files, hive_partitioning=False).create_view(table)
        elif table in _OPTIONAL_TABLES:
            database.execute(f"CREATE TABLE {table} ({_OPTIONAL_TABLES[table]})")
        else:
            when = " in that time" if since > 0 else ""
            raise CommandError(f"{folder} has no decision of {quoted(bandit)}{when}")


def _merged(database: DuckDBPyConnection, files: list[str], prefix: str) -> list[str]:
    """A server writes thousands of files a day, and each costs every query time and memory."""
    merged = []
    for first in range(0, len(files), _FILES_AT_ONCE):
        some = database.read_parquet(files[first : first + _FILES_AT_ONCE], hive_partitioning=False)
        merged.append(f"{prefix}-{first}.parquet")
        some.write_parquet(merged[-1], row_group_size=_ROWS_AT_ONCE)
    return merged
