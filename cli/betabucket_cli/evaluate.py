"""`betabucket evaluate` from Python. It needs DuckDB, so it is not in the client."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from betabucket import Bandit
from betabucket_cli.console import CommandError
from betabucket_cli.evaluation.judging import Evaluation, judge
from betabucket_cli.evaluation.log import CHOOSERS, Policy
from betabucket_cli.evaluation.log_files import is_decision_log
from betabucket_cli.evaluation.options import EvaluationOptions
from betabucket_cli.evaluation.outcomes import Outcomes
from betabucket_cli.evaluation.policies import weigh
from betabucket_cli.evaluation.server_log import load_server_log
from betabucket_cli.evaluation.sheet_log import load_sheet
from betabucket_cli.evaluation.sheets import FileSheet, FrameSheet
from betabucket_cli.tables.scratch import scratch_database

if TYPE_CHECKING:
    import pandas

__all__ = ["CommandError", "Evaluation", "evaluate", "read_log"]


def evaluate(
    log: Any,
    policy: str | Bandit,
    *,
    on_progress: Callable[[float], None] = lambda done: None,
    **options: Any,
) -> Evaluation:
    """What `policy` would have earned on `log`, which is a DataFrame, a file or a server's log.

    `policy` is "uniform", "arm:NAME", "column:COLUMN", "chance:COLUMN", or a bandit of the blocking
    client. The keywords are the command's options, as in `reward="click"`. Bad input raises
    `CommandError`, or `InvalidRequestError` for a column of the wrong type.
    """
    if isinstance(options.get("context"), str):
        options["context"] = [options["context"]]
    given, asked = EvaluationOptions(**options), _policy(policy)
    path = Path(log) if isinstance(log, str | PathLike) else None
    is_ours = path is not None and is_decision_log(path)
    given.check_for(is_ours)
    with scratch_database("the log cannot be evaluated") as (database, scratch):
        database.execute("SET VARIABLE name = ?", [asked.name])
        if path and is_ours:
            loaded = load_server_log(database, scratch, path, asked, given)
        else:
            expected = [given.arm, given.reward, given.probability]
            sheet = FileSheet(path, expected, given) if path else FrameSheet(log)
            loaded = load_sheet(database, sheet, asked, given)
        return judge(database, loaded, asked, weigh(database, loaded, asked, on_progress))


def read_log(folder: str | PathLike[str], **options: Any) -> "pandas.DataFrame":
    """The decisions in a server's log that can be evaluated, with their final outcomes, by time.

    The keywords are `bandit`, `since`, `until` and `silence`. This alone needs pandas.
    """
    given = EvaluationOptions(**options)
    given.check_for(is_our_log=True)
    if not is_decision_log(Path(folder)):
        raise CommandError(f"{folder} is not the folder of serve --decision-log, or is still empty")
    with scratch_database("the log cannot be read") as (database, scratch):
        database.execute("RESET memory_limit")  # the result is in memory anyway
        Outcomes(database, scratch, Path(folder), given)
        return database.execute(
            f"""SELECT id, make_timestamp(epoch_us(time)) AS time, source, segment, hash_bucket,
                features, numbers, candidates, excluded, arm, probability, reward, value
            FROM settled WHERE source IN {tuple(CHOOSERS)} ORDER BY time, id"""
        ).df()


def _policy(policy: str | Bandit) -> Policy:
    if isinstance(policy, Bandit):
        return Policy("bandit", policy.name, policy)
    if not isinstance(policy, str) or (parsed := Policy.parse(policy)).kind == "bandit":
        raise CommandError("for a bandit's policy, pass what Client.bandit(NAME) returns")
    return parsed
