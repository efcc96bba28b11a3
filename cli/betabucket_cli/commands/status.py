"""`betabucket status`."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from time import monotonic, sleep
from typing import Annotated, Any

import typer
from rich.console import RenderableType

from betabucket import Analysis, Client, Context, Hashed, NotFoundError, UnavailableError
from betabucket_cli.connection import Connection
from betabucket_cli.console import CommandError, JsonFlag, out, print_error

BUCKETS_SHOWN = 20
# --watch pauses max(2 s, 4 × the time that a reading took), so that it costs the server little.
_SHORTEST_PAUSE = 2.0
_PAUSE_FACTOR = 4


def command(
    connection: Connection,
    bandit: Annotated[str | None, typer.Argument(help="Leave it out to list them all.")] = None,
    segment: Annotated[
        str | None, typer.Option(help="Show the arms of this segment, or of this hash bucket.")
    ] = None,
    busiest: Annotated[
        int, typer.Option(min=1, max=20_000, help="How many segments to list.")
    ] = BUCKETS_SHOWN,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it current, until Ctrl-C.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show which arms are winning, how sure that is, and whether anything looks broken."""
    from rich.live import Live

    from betabucket_cli.report import facts, terminal

    if segment is not None and bandit is None:
        raise CommandError("--segment needs the name of a bandit")

    def data(analyses: list[Analysis]) -> Any:
        if bandit is None:
            parts = ("bandit", "summary", "findings")
            return [{part: each[part] for part in parts} for each in map(facts.as_data, analyses)]
        cells = [facts.cell_data(cell) for cell in analyses[0].cells]
        return facts.as_data(analyses[0]) | {"cells": cells}

    def view(analyses: list[Analysis]) -> RenderableType:
        if bandit is None:
            return terminal.overview(analyses)
        return (terminal.bandit_view if segment is None else terminal.bucket_view)(analyses[0])

    quiet_endings = [KeyboardInterrupt] if watch else []
    with connection.client() as client, suppress(*quiet_endings):

        def read() -> list[Analysis]:
            return [_one(client, bandit, segment, busiest)] if bandit is not None else _all(client)

        readings = _watched(read) if watch else [read()]
        if watch and out.is_terminal and not as_json:
            with Live(console=out, auto_refresh=False) as screen:
                for analyses in readings:
                    screen.update(view(analyses), refresh=True)
            return
        for analyses in readings:
            if as_json:
                print(json.dumps(data(analyses)), flush=True)
            else:
                out.print(view(analyses))


def _one(client: Client, name: str, segment: str | None, busiest: int) -> Analysis:
    bandit = client.bandit(name)
    context: Context = segment
    if segment is not None and isinstance(bandit.buckets, Hashed):
        if not (segment.isdecimal() and len(segment) <= 10):
            raise CommandError(f"{name} hashes its contexts; give --segment a bucket's number")
        context = int(segment)
    return bandit.analysis(context, busiest=busiest)


def _all(client: Client) -> list[Analysis]:
    analyses = []
    for name in client.list_bandits():
        with suppress(NotFoundError):  # It was deleted after it was listed.
            analyses.append(client.bandit(name).analysis(busiest=1))
    return analyses


def _watched(read: Callable[[], list[Analysis]]) -> Iterator[list[Analysis]]:
    """Readings without end. Once the first has come, a server that is away is waited for."""
    yield read()
    took = 0.0
    while True:
        sleep(max(_SHORTEST_PAUSE, _PAUSE_FACTOR * took))
        started = monotonic()
        try:
            yield read()
            took = monotonic() - started
        except UnavailableError as error:
            print_error(f"{error}; still watching")
