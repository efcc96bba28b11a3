"""`betabucket report`."""

from pathlib import Path
from typing import Annotated

import typer

from betabucket_cli.connection import Connection
from betabucket_cli.console import out, printable, say
from betabucket_cli.files import check_html_path, rewriting
from betabucket_cli.report.time_options import TimeOptions


def command(
    connection: Connection,
    bandit: Annotated[str, typer.Argument(help="The bandit's name.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .html file to write.")],
    times: TimeOptions,
) -> None:
    """Write an HTML report on what works for whom, and how sure that is. It opens offline."""
    from betabucket_cli.report import html

    check_html_path(output)
    with connection.client() as client:
        analysis = client.bandit(bandit).analysis(
            busiest=html.BUCKETS, extended=True, **times.arguments()
        )
    with rewriting(output) as draft:
        draft.write_text(html.render(analysis), "utf-8")
    for finding in analysis.findings:
        out.print(("! " if finding.warning else "• ") + printable(finding.title))
    say(f"Wrote {output}.")
