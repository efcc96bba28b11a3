"""`betabucket evaluate`."""

from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from betabucket import Bandit
from betabucket_cli.connection import Connection
from betabucket_cli.console import JsonFlag, print_result, progress_bar
from betabucket_cli.evaluation.options import EvaluationOptions

_POLICIES = (
    "uniform; arm:NAME; column:COLUMN, which names an arm for each row; chance:COLUMN, which has "
    "the policy's chance of the arm shown; or bandit:NAME, as it stands on the server."
)


def command(
    log: Annotated[
        Path, typer.Argument(help="The folder of serve --decision-log, or a file as import reads.")
    ],
    policy: Annotated[str, typer.Option(help=_POLICIES)],
    options: EvaluationOptions,
    connection: Connection,
    as_json: JsonFlag = False,
) -> None:
    """Say what a policy would have earned on logged decisions, or that the log cannot tell."""
    from betabucket_cli.evaluate import evaluate
    from betabucket_cli.evaluation.log import Policy
    from betabucket_cli.evaluation.wording import in_words

    with ExitStack() as stack:
        asked: str | Bandit = policy
        if (parsed := Policy.parse(policy)).kind == "bandit":
            asked = stack.enter_context(connection.client()).bandit(parsed.name)
        show = partial(stack.enter_context(progress_bar()), "asking the bandit")
        found = evaluate(log, asked, on_progress=show, **asdict(options))
    print_result(as_json, asdict(found), in_words(found))
