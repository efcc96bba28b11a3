"""`betabucket explain`."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from betabucket_cli.connection import Connection
from betabucket_cli.console import JsonFlag, print_result, printable

CONTEXT_SETTINGS = {"ignore_unknown_options": True}  # An id may begin with a hyphen.


def command(
    bandit: Annotated[str, typer.Argument(help="The bandit's name.")],
    id: Annotated[str, typer.Argument(help="A decision's id.")],
    connection: Connection,
    as_json: JsonFlag = False,
) -> None:
    """Say which arm and bucket a decision's id stands for, and what became of it."""
    with connection.client() as client:
        facts = asdict(client.bandit(bandit).explain(id))
    lines = [
        f"{name:<18}{_in_words(name, fact)}" for name, fact in facts.items() if fact is not None
    ]
    print_result(as_json, facts, "\n".join(lines))


def _in_words(name: str, fact: Any) -> str:
    if name.endswith("_at"):
        return f"{datetime.fromtimestamp(fact, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return printable(str(fact))
