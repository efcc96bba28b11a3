"""`betabucket import`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from betabucket_cli.connection import Connection, connected
from betabucket_cli.console import CommandError, JsonFlag, err, out
from betabucket_cli.wording import counted, listed

if TYPE_CHECKING:
    from betabucket_cli.importing.job import Summary


def _column(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar="COLUMN", rich_help_panel="Columns")


@connected
def command(
    connection: Connection,
    bandit: Annotated[str, typer.Argument(help="The bandit, which must exist.")],
    file: Annotated[Path, typer.Argument(help="A .csv, .tsv, .jsonl or .parquet file.")],
    arm: Annotated[str, _column("The arm's name.")] = "arm",
    reward: Annotated[str | None, _column("From 0 to 1, where each row is one trial.")] = None,
    trials: Annotated[str | None, _column("A count, where each row is many trials.")] = None,
    successes: Annotated[str | None, _column("The sum of those trials' rewards.")] = None,
    segment: Annotated[str | None, _column("The segment, or a hash bucket's number.")] = None,
    add_arms: Annotated[bool, typer.Option("--add-arms", help="Add arms that are new.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, and add nothing.")] = False,
    label: Annotated[
        str, typer.Option(help="Count this apart from a like import under another label.")
    ] = "",
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: . or ,")] = None,
    features_as: Annotated[
        str | None, typer.Option(help="Hash a CSV's 30.0 and True as text, or as typed values.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="Such as cp1252 or utf-16.")] = "utf-8",
    as_json: JsonFlag = False,
) -> None:
    """Warm-start a bandit from logged outcomes or an export. A file counts once."""
    from rich.progress import Progress

    from betabucket_cli.importing.job import Options, import_file
    from betabucket_cli.importing.layout import Mapping

    if decimal not in (None, ".", ","):
        raise CommandError("--decimal is either . or ,")
    mapping = Mapping(arm, reward, trials, successes, segment, features_as)
    options = Options(
        add_arms=add_arms, dry_run=dry_run, label=label, decimal=decimal, encoding=encoding
    )
    bar = Progress(console=err, transient=True, disable=not err.is_terminal)
    with connection.client() as client, bar:
        task = bar.add_task("Checking", total=1)
        summary = import_file(
            client.bandit(bandit),
            file,
            mapping,
            options,
            lambda stage, share: bar.update(task, description=stage, completed=share),
        )
    if as_json:
        print(json.dumps({"bandit": bandit, "dry_run": dry_run} | asdict(summary)))
    else:
        out.print(_in_words(summary, bandit, dry_run), soft_wrap=True)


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
