"""Joins each decision in the folder of `serve --decision-log` to its final outcome."""

import math
from datetime import timedelta
from pathlib import Path
from time import time
from typing import Any

from duckdb import DuckDBPyConnection

from betabucket_cli.console import CommandError
from betabucket_cli.evaluation.options import EvaluationOptions
from betabucket_cli.tables.partitions import data_files, partition_values
from betabucket_cli.wording import listed, quoted, suggestion
from betabucket_server.analysis.wording import counted

# What is read of the tables that a log may lack.
_OPTIONAL_TABLES = {
    "outcomes": "id VARCHAR, time TIMESTAMPTZ, sequence BIGINT, reward DOUBLE, value DOUBLE,"
    " retracted BOOLEAN",
    "withdrawals": "request_id VARCHAR, request_row INTEGER",
    "dropped": "until TIMESTAMPTZ, kind VARCHAR, rows BIGINT",
}

# Ids are joined by their 64-bit hashes, which take a seventh of the memory.
# While a window is open its successes are in and its failures are not, so both are left out.
# The control group is judged apart, so the chance of being outside it is divided out.
_SETTLED = """CREATE VIEW settled AS
WITH final AS (
    SELECT hash(id) AS key, max(reward) AS reward, arg_max(value, sequence) AS value,
        bool_or(retracted) AS retracted
    FROM outcomes GROUP BY key
)
SELECT d.* EXCLUDE (source, probability),
    d.probability / CASE d.source WHEN 'bandit' THEN d.exploration_ratio ELSE 1 END AS probability,
    coalesce(final.reward, 0) AS reward, coalesce(final.value, 0) AS value,
    CASE
        WHEN final.retracted THEN 'retracted'
        WHEN final.key IS NULL AND (
            d.request_id IN (
                SELECT request_id FROM withdrawals WHERE request_row IS NULL AND request_id <> '')
            OR hash(d.request_id, d.request_row) IN (
                SELECT hash(request_id, request_row) FROM withdrawals WHERE request_id <> '')
        ) THEN 'undelivered'
        WHEN d.position IS NOT NULL THEN 'list'
        WHEN epoch(d.window_ends_at) > getvariable('now') THEN 'pending'
        WHEN final.key IS NULL
            AND NOT coalesce(getvariable('silence_fails'), d.silence_fails) THEN 'unreported'
        WHEN d.source = 'control' THEN 'control'
        WHEN d.arm IS NULL THEN 'no_arm'
        WHEN d.source = 'assigned' AND d.probability = 1 THEN 'fixed'
        ELSE d.source
    END AS source
FROM decisions d LEFT JOIN final ON final.key = hash(d.id)
WHERE epoch(d.time) >= getvariable('since') AND epoch(d.time) < getvariable('until')"""


def is_decision_log(path: Path) -> bool:
    return any((path / "decisions").glob("bandit=*"))


class Outcomes:
    """Makes the view `settled`: one bandit's decisions, each with `reward` and `value`.

    Its `source` is as in `logged`. `preferred` is the bandit to take if the options name none.
    """

    def __init__(
        self,
        database: DuckDBPyConnection,
        scratch: Path,
        folder: Path,
        options: EvaluationOptions,
        preferred: str | None = None,
    ) -> None:
        self._database, self._folder = database, folder
        self.notes: list[str] = []
        partition, self.bandit = _find_bandit(folder, options.bandit, preferred)
        self._open_tables(scratch, partition)
        self._refuse_doubled_ids()
        last_entry = self.one(
            "SELECT epoch(max(time)) FROM (SELECT time FROM decisions UNION ALL"
            " SELECT time FROM outcomes)"
        )
        now = max(time(), last_entry)
        ends = {"since": -math.inf, "until": math.inf, "now": now}
        for end, moment in options.arguments().items():
            ends[end] = now - moment.total_seconds() if isinstance(moment, timedelta) else moment
        for name, value in (ends | {"silence_fails": self._silence_fails(options)}).items():
            database.execute(f"SET VARIABLE {name} = ?", [value])
        database.execute(_SETTLED)
        self.lost = self._count_lost()
        self._note_windows_closed_after(last_entry)

    def one(self, query: str) -> Any:
        return self._database.execute(query).fetchall()[0][0]

    def _open_tables(self, scratch: Path, partition: str) -> None:
        # DuckDB would take the real path for a pattern or a URL.
        self._database.execute("SET enable_external_file_cache = false")
        for table in ("decisions", *_OPTIONAL_TABLES):
            (link := scratch / table).symlink_to((self._folder / table / partition).resolve())
            found = data_files(link) if link.is_dir() else ()
            if files := [str(each) for each in found if each.suffix == ".parquet"]:
                self._database.read_parquet(files, hive_partitioning=False).create_view(table)
            elif table in _OPTIONAL_TABLES:
                self._database.execute(f"CREATE TABLE {table} ({_OPTIONAL_TABLES[table]})")
            else:
                raise CommandError(f"{self._folder} has no decision of {quoted(self.bandit)}")

    def _refuse_doubled_ids(self) -> None:
        doubled = self.one(
            """SELECT min(id) FROM (
                SELECT id FROM decisions SEMI JOIN (
                    SELECT hash(id) AS key FROM decisions GROUP BY key HAVING count(*) > 1 LIMIT 9
                ) ON key = hash(id) GROUP BY id HAVING count(*) > 1)"""
        )
        if doubled:
            problem = f"the id {quoted(doubled)} is on two rows of decisions"
            raise CommandError(f"{self._folder}: {problem}; remove any file that was copied in")

    def _silence_fails(self, options: EvaluationOptions) -> bool | None:
        """None leaves it to the bandit's setting at the time of each decision."""
        if options.silence is not None:
            return options.silence == "failure"
        has_failures = self.one("SELECT min(reward) < 1 FROM outcomes WHERE NOT retracted")
        if has_failures is False and not self.one("SELECT bool_and(silence_fails) FROM decisions"):
            self.notes.append("No failure was ever reported, so a decision with no update is one.")
            return True
        return None

    def _note_windows_closed_after(self, last_entry: float) -> None:
        ((rows,),) = self._database.execute(
            """SELECT count(*) FROM decisions
            WHERE epoch(window_ends_at) > ? AND epoch(window_ends_at) <= getvariable('now')
                AND epoch(time) >= getvariable('since') AND epoch(time) < getvariable('until')""",
            [last_entry],
        ).fetchall()
        if rows:
            self.notes.append(
                f"The windows of {counted(rows, 'decision')} closed after the log's last entry. "
                "If this is a copy, it lacks their late rewards: leave them out with --until."
            )

    def _count_lost(self) -> int:
        """The outcomes and withdrawals that the server could not write. They look like silence."""
        dropped = self._database.execute(
            """SELECT kind, sum(rows) FROM dropped WHERE epoch(until) >= getvariable('since')
            GROUP BY kind ORDER BY kind"""
        ).fetchall()
        for kind, rows in dropped:
            effect = "They are left out" if kind == "decisions" else "The intervals allow for them"
            self.notes.append(f"The server dropped {counted(rows, 'row')} of {kind}. {effect}.")
        return sum(rows for kind, rows in dropped if kind != "decisions")


def _find_bandit(folder: Path, named: str | None, preferred: str | None) -> tuple[str, str]:
    """The name of its partition, and its own."""
    decisions = folder / "decisions"
    partitions = {
        partition_values(each / "file", decisions)["bandit"]: each.name
        for each in sorted(decisions.glob("bandit=*"))
    }
    name = named or (next(iter(partitions)) if len(partitions) == 1 else preferred)
    if name is not None and name in partitions:
        return partitions[name], name
    if named:
        advice = suggestion(named, partitions)
        raise CommandError(f"{folder} has no decision of {quoted(named)}; {advice}")
    raise CommandError(f"{folder} holds {listed(partitions)}; give --bandit NAME")
