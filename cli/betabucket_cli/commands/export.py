"""`betabucket export`."""

from pathlib import Path
from typing import Annotated

import typer

from betabucket_cli.connection import Connection
from betabucket_cli.console import JsonFlag, print_result
from betabucket_server.analysis.wording import counted


def command(
    connection: Connection,
    bandit: Annotated[str, typer.Argument(help="The bandit's name.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .csv, .tsv, .jsonl or .parquet file.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Write the counts and posterior of every cell that has data."""
    from betabucket_cli.exporting.columns import export_columns
    from betabucket_cli.tables.formats import writer_for

    write = writer_for(output)
    with connection.client() as client:
        columns = export_columns(client.bandit(bandit))
    write(columns)
    _, arms = columns["arm"]
    figures = {"bandit": bandit, "output": str(output), "cells": len(arms)}
    print_result(as_json, figures, f"Wrote {counted(len(arms), 'cell')} to {output}.")
