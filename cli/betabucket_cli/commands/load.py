"""`betabucket load`."""

import typer

from betabucket_cli.connection import Connection
from betabucket_cli.console import JsonFlag
from betabucket_cli.load.plan import Plan


def command(connection: Connection, plan: Plan, json: JsonFlag = False) -> None:
    """Load a server with selects and updates, measure it, and audit its counts."""
    from betabucket_cli.load.run import run

    raise typer.Exit(run(connection, plan, json))
