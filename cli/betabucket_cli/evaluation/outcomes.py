"""Joins each decision in the folder of `serve --decision-log` to its final outcome."""

import math
from datetime import timedelta
from pathlib import Path
from time import time
from typing import Any

from duckdb import DuckDBPyConnection

from betabucket_cli.console import CommandError
from betabucket_cli.evaluation.log_files import find_bandit, open_tables
from betabucket_cli.evaluation.options import EvaluationOptions
from betabucket_cli.wording import quoted
from betabucket_server.analysis.wording import counted

# Ids are joined by their 64-bit hashes, which take a seventh of the memory. That hash is weak on
# texts that are much alike, but each id has a random check.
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
            OR d.request_id || ' ' || d.request_row IN (
                SELECT request_id || ' ' || request_row FROM withdrawals WHERE request_id <> '')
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
        self.bandit = find_bandit(folder, options.bandit, preferred)
        open_tables(database, scratch, folder, self.bandit, _period(options, time())["since"])
        self._refuse_doubled_ids()
        last_entry = self.one(
            "SELECT epoch(max(time)) FROM (SELECT time FROM decisions UNION ALL"
            " SELECT time FROM outcomes)"
        )
        ends = _period(options, now=max(time(), last_entry or 0))
        for name, value in (ends | {"silence_fails": self._silence_fails(options)}).items():
            database.execute(f"SET VARIABLE {name} = ?", [value])
        database.execute(_SETTLED)
        self.lost = self._count_lost()
        self._note_windows_closed_after(last_entry)

    def one(self, query: str) -> Any:
        return self._database.execute(query).fetchall()[0][0]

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


def _period(options: EvaluationOptions, now: float) -> dict[str, float]:
    ends = {"since": -math.inf, "until": math.inf, "now": now}
    for end, moment in options.arguments().items():
        ends[end] = now - moment.total_seconds() if isinstance(moment, timedelta) else moment
    return ends
