"""Makes the table `logged` from the folder of `serve --decision-log`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from duckdb import DuckDBPyConnection

from betabucket.buckets import DEFAULT_SEGMENT
from betabucket_cli.console import CommandError
from betabucket_cli.evaluation.log import (
    CHOOSERS,
    MOST_SITUATIONS,
    Log,
    Policy,
    Situation,
    too_many_situations,
)
from betabucket_cli.evaluation.options import EvaluationOptions
from betabucket_cli.evaluation.outcomes import Outcomes
from betabucket_cli.wording import listed, quoted

# Contexts whose hashes collide only share a prediction, which biases no estimate.
_LOGGED = """CREATE TABLE logged AS
SELECT {source} AS source, arm, {reward} AS reward, eligible, probability,
    CASE WHEN hash_bucket IS NULL THEN hash(segment, features) ELSE hash(hash_bucket) END AS context
    {more}
FROM settled"""

_UNLESS_NO_CANDIDATE = """CASE
    WHEN source = 'bandit' AND (NOT list_contains(candidates, getvariable('name'))
        OR list_contains(excluded, getvariable('name'))) THEN 'no_candidate'
    ELSE source END"""
_SET_FEATURES = "SET VARIABLE features = ?::VARCHAR[]"  # so that no name becomes SQL


def load_server_log(
    database: DuckDBPyConnection,
    scratch: Path,
    folder: Path,
    policy: Policy,
    options: EvaluationOptions,
) -> Log:
    if options.reward not in ("reward", "value"):
        raise CommandError(f"{folder} has no column {quoted(options.reward)}; give reward or value")
    outcomes = Outcomes(database, scratch, folder, options, policy.name if policy.bandit else None)
    has_values = outcomes.one("SELECT count(value) > 0 FROM outcomes")
    if options.reward == "value" and not has_values:
        raise CommandError(f"{folder} has no value; pass value= to update, or leave --reward out")
    if options.reward == "reward" and has_values:
        outcomes.notes.append("These are rewards. For what they were worth, give --reward value.")

    database.execute(_SET_FEATURES, [policy.feature_names])
    context = _context_for(policy, outcomes) if policy.bandit else "NULL"
    # DuckDB's own hash is often equal for lists, and for texts, that are much alike.
    digest = f"md5_number_lower(row({context}, candidates, excluded)::VARCHAR)"
    situation = f"({digest} >> 1)::BIGINT AS situation"
    more = f", {situation}" if policy.bandit else ""
    if policy.kind in ("column", "chance"):
        more = f", {_stated(policy, outcomes)} AS stated"
    database.execute(
        _LOGGED.format(
            source=_UNLESS_NO_CANDIDATE if policy.kind == "arm" else "source",
            reward=options.reward,
            more=more,
        )
    )
    situations = partial(_situations, database, policy, context, situation)
    return Log(situations, outcomes.bandit, lost_outcomes=outcomes.lost, notes=outcomes.notes)


def _stated(policy: Policy, outcomes: Outcomes) -> str:
    """SQL for the feature that names an arm, such as the one that another system would show."""
    feature = "features[getvariable('name')]"
    if policy.kind == "chance" or not outcomes.one(f"SELECT count({feature}) FROM decisions"):
        raise CommandError(
            f"the log has no column {quoted(policy.name)}; in Python, add it to the table that "
            "betabucket_cli.evaluate.read_log gives, and evaluate that"
        )
    return f"coalesce({feature}, '')"


def _context_for(policy: Policy, outcomes: Outcomes) -> str:
    """SQL for what the policy's bandit chooses by: a segment, or a struct of features."""
    if policy.features is None:
        return "segment"
    logged = outcomes.one(
        """SELECT list(DISTINCT name) FROM (
            SELECT unnest(list_concat(map_keys(features), map_keys(numbers))) AS name
            FROM decisions)"""
    )
    names, numbers = policy.features
    if lacking := [name for name in policy.feature_names if name not in (logged or ())]:
        raise CommandError(f"the log has no feature {listed(lacking)}, which {policy} chooses by")
    maps = ["features"] * len(names) + ["numbers"] * len(numbers)
    fields = [f"f{at}: {each}[getvariable('features')[{at}]]" for at, each in enumerate(maps, 1)]
    return "{" + ", ".join(fields) + "}"


def _situations(
    database: DuckDBPyConnection, policy: Policy, context: str, situation: str
) -> Iterator[Situation]:
    wanted = f"SELECT DISTINCT situation FROM logged WHERE source IN {tuple(CHOOSERS)}"
    if database.execute(f"SELECT count(*) FROM ({wanted})").fetchall()[0][0] > MOST_SITUATIONS:
        raise too_many_situations()
    # One row stands for each situation, so that wide contexts are never held in memory.
    database.execute(
        f"""CREATE TABLE firsts AS SELECT min(hash(id)) AS key FROM (
            SELECT id, {situation} FROM decisions WHERE arm IS NOT NULL
        ) WHERE situation IN ({wanted}) GROUP BY situation"""
    )
    reader = database.cursor()  # The caller runs other queries between rows.
    reader.execute(_SET_FEATURES, [names := policy.feature_names])
    reader.execute(
        f"""SELECT {situation}, {context}, candidates, excluded
        FROM decisions SEMI JOIN firsts ON key = hash(id)"""
    )
    for key, values, candidates, excluded in iter(reader.fetchone, None):
        asked = dict(zip(names, values.values(), strict=True)) if names else values
        yield Situation(key, asked or DEFAULT_SEGMENT, candidates, excluded)
