"""`betabucket import`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from betabucket_cli.connection import Connection
from betabucket_cli.console import JsonFlag, out, progress_bar
from betabucket_cli.importing.options import ImportOptions
from betabucket_cli.wording import listed
from betabucket_server.analysis.wording import counted

if TYPE_CHECKING:
    from betabucket_cli.importing.job import Summary


def command(
    bandit: Annotated[str, typer.Argument(help="The bandit, which must exist.")],
    file: Annotated[Path, typer.Argument(help="A .csv, .tsv, .jsonl or .parquet file.")],
    options: ImportOptions,
    connection: Connection,
    as_json: JsonFlag = False,
) -> None:
    """Warm-start a bandit from logged outcomes or an export. A file counts once."""
    from betabucket_cli.importing.job import import_file

    with connection.client() as client, progress_bar() as show_progress:
        summary = import_file(client.bandit(bandit), file, options, show_progress)
    if as_json:
        print(json.dumps({"bandit": bandit, "dry_run": options.dry_run} | asdict(summary)))
    else:
        out.print(_in_words(summary, bandit, options.dry_run), soft_wrap=True)


def _in_words(summary: "Summary", bandit: str, dry_run: bool) -> str:
    added = "Would add" if dry_run else "Added"
    context = summary.context_columns
    where = f"by {listed(context)}" if context else "all in the segment 'default'"
    lines = [
        f"Read {counted(summary.rows, 'row')}: {counted(summary.trials, 'trial')} and "
        f"{counted(summary.successes, 'success', 'successes')}, {where}."
    ]
    if summary.new_arms:
        lines.append(
            f"{added} {counted(len(summary.new_arms), 'arm')}: {listed(summary.new_arms)}."
        )
    if summary.trials_added == summary.trials:
        lines.append(f"{added} {counted(summary.trials, 'trial')} to {bandit}.")
    elif summary.trials_added:
        trials = counted(summary.trials_added, "trial")
        lines.append(f"{added} {trials} to {bandit}; an earlier run added the rest.")
    else:
        lines.append(f"Already imported into {bandit}, so there is nothing to add.")
    if summary.counted_from_another_file:
        lines.append(
            "The same totals came before in a file that differs from this one. "
            "If these are other outcomes, give them a --label of their own."
        )
    return "\n".join(lines)
