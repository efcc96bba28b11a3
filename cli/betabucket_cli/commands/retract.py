"""`betabucket retract`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from betabucket_cli.connection import Connection
from betabucket_cli.console import JsonFlag, print_result, progress_bar


def command(
    bandit: Annotated[str, typer.Argument(help="The bandit's name.")],
    file: Annotated[
        Path, typer.Argument(help="Ids, one on a line; or a table in any format that import reads.")
    ],
    connection: Connection,
    id: Annotated[str, typer.Option(help="The column of ids.", metavar="COLUMN")] = "id",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, and send nothing.")] = False,
    encoding: Annotated[str, typer.Option(help="Such as cp1252 or utf-16.")] = "utf-8",
    as_json: JsonFlag = False,
) -> None:
    """Undo the decisions in a file, such as those of bots. A rerun changes nothing."""
    from betabucket_cli.importing.retracting import retract_file
    from betabucket_cli.tables.formats import open_table

    table = open_table(file, [id], encoding)
    with connection.client() as client, progress_bar() as show_progress:
        account = retract_file(client.bandit(bandit), table, id, dry_run, show_progress)
    figures = {"bandit": bandit, "dry_run": dry_run} | asdict(account)
    print_result(as_json, figures, "\n".join(account.in_words(bandit, dry_run)))
