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
    """Write the counts and posterior of every cell, or each arm's rate for features' values."""
    from betabucket_cli.exporting.columns import export_columns
    from betabucket_cli.tables.formats import writer_for

    write = writer_for(output)
    with connection.client() as client:
        columns, left_out = export_columns(client.bandit(bandit))
    write(columns)
    _, arms = columns["arm"]
    figures = {"bandit": bandit, "output": str(output), "cells": len(arms)}
    words = f"Wrote {counted(len(arms), 'cell')} to {output}."
    if left_out:
        figures["values_left_out"] = left_out
        words += f" There was no room for {counted(left_out, 'more common value')}."
    print_result(as_json, figures, words)
