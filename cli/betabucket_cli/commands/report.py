"""`betabucket report`."""

from pathlib import Path
from typing import Annotated

import typer

from betabucket_cli.connection import Connection, connected
from betabucket_cli.console import CommandError, out, printable


@connected
def command(
    connection: Connection,
    bandit: Annotated[str, typer.Argument(help="The bandit's name.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .html file to write.")],
) -> None:
    """Write a page on what works for whom, and how sure that is. It needs no network to read."""
    from betabucket_cli.report import page

    if output.suffix.lower() not in (".html", ".htm"):
        raise CommandError(f"{output} is not the name of a web page; end it with .html")
    with connection.client() as client:
        analysis = client.bandit(bandit).analysis(busiest=page.BUCKETS)
    output.write_text(page.render(analysis), "utf-8")
    for finding in analysis.findings:
        out.print(("! " if finding.warning else "• ") + printable(finding.title))
    out.print(f"Wrote {printable(str(output))}.", soft_wrap=True)
