"""`betabucket import`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from betabucket_cli.connection import Connection
from betabucket_cli.console import JsonFlag, print_result, progress_bar
from betabucket_cli.importing.options import ImportOptions


def command(
    bandit: Annotated[str, typer.Argument(help="The bandit, which must exist.")],
    file: Annotated[
        Path,
        typer.Argument(help="A .csv, .tsv, .jsonl, .parquet or .xlsx file, or a Parquet folder."),
    ],
    options: ImportOptions,
    connection: Connection,
    as_json: JsonFlag = False,
) -> None:
    """Warm-start a bandit from logged outcomes or an export, or reward its decisions by --id."""
    from betabucket_cli.importing.by_id import import_rewards
    from betabucket_cli.importing.job import import_file

    job = import_file if options.id is None else import_rewards
    with connection.client() as client, progress_bar() as show_progress:
        summary = job(client.bandit(bandit), file, options, show_progress)
    figures = {"bandit": bandit, "dry_run": options.dry_run} | asdict(summary)
    print_result(as_json, figures, "\n".join(summary.in_words(bandit, options.dry_run)))
