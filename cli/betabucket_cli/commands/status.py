"""`betabucket status`."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from time import monotonic, sleep
from typing import Annotated, Any

import typer
from rich.console import RenderableType

from betabucket import (
    Analysis,
    Bandit,
    Client,
    Context,
    Features,
    NotFoundError,
    Segments,
    UnavailableError,
)
from betabucket_cli.connection import Connection
from betabucket_cli.console import CommandError, JsonFlag, out, print_error
from betabucket_cli.report.time_options import TimeOptions

BUCKETS_SHOWN = 20
ARMS_SHOWN = 30
# --watch pauses max(2 s, 4 × the time that a reading took), so that it costs the server little.
_SHORTEST_PAUSE = 2.0
_PAUSE_FACTOR = 4


def command(
    connection: Connection,
    times: TimeOptions,
    bandit: Annotated[str | None, typer.Argument(help="Leave it out to list them all.")] = None,
    segment: Annotated[
        str | None, typer.Option(help="Show the arms of this segment, or of this hash bucket.")
    ] = None,
    context: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="Show the arms for those who have this value of a feature. It can be repeated.",
        ),
    ] = None,
    busiest: Annotated[
        int, typer.Option(min=1, max=20_000, help="How many segments or values to list.")
    ] = BUCKETS_SHOWN,
    arms: Annotated[
        int, typer.Option(min=1, help="How many of a segment's arms to list.")
    ] = ARMS_SHOWN,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it current, until Ctrl-C.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show which arms are winning, how sure that is, and whether anything looks broken."""
    from rich.live import Live

    from betabucket_cli.report import facts, terminal

    if segment is not None and context:
        raise CommandError("give --segment or --context, not both")
    narrowed = segment is not None or bool(context)
    if narrowed and bandit is None:
        raise CommandError(f"--{'context' if context else 'segment'} needs the name of a bandit")

    def data(analyses: list[Analysis]) -> Any:
        if bandit is None:
            parts = ("bandit", "summary", "findings", "time_range")
            return [{part: each[part] for part in parts} for each in map(facts.as_data, analyses)]
        return facts.as_data(analyses[0]) | {"cells": facts.cell_data(analyses[0])}

    def view(analyses: list[Analysis]) -> RenderableType:
        if bandit is None:
            return terminal.overview(analyses)
        return (terminal.bucket_view if narrowed else terminal.bandit_view)(analyses[0], arms)

    quiet_endings = [KeyboardInterrupt] if watch else []
    with connection.client() as client, suppress(*quiet_endings):

        def read() -> list[Analysis]:
            if bandit is None:
                return _all(client, times)
            handle = client.bandit(bandit)
            asked = _features(handle, context) if context else _segment(handle, segment)
            return [handle.analysis(asked, busiest=busiest, **times.arguments())]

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


def _segment(bandit: Bandit, segment: str | None) -> Context:
    if segment is None or isinstance(bandit.buckets, Segments):
        return segment
    if isinstance(bandit.buckets, Features):
        raise CommandError(f"{bandit.name} has features, not segments; give --context NAME=VALUE")
    if not (segment.isdecimal() and len(segment) <= 10):
        raise CommandError(f"{bandit.name} hashes its contexts; give --segment a bucket's number")
    return int(segment)


def _features(bandit: Bandit, pairs: list[str]) -> Context:
    """An empty value is a missing one."""
    if isinstance(rule := bandit.buckets, Segments):
        raise CommandError(f"{bandit.name} has segments, not features; give --segment")
    numbers = rule.numbers if isinstance(rule, Features) else ()
    declared = [*rule.names, *numbers] if isinstance(rule, Features) else rule.features
    context: dict[str, str | float] = {}
    for pair in pairs:
        if "=" not in pair:
            raise CommandError(f"give --context as NAME=VALUE, not {pair!r}")
        # A name may have "=" in it, as a value may.
        fitting = [name for name in declared if pair.startswith(f"{name}=")]
        name = max(fitting, key=len, default=pair.partition("=")[0])
        if name in context:
            raise CommandError(f"--context gives {name!r} twice; give it one value")
        value = pair[len(name) + 1 :]
        try:
            context[name] = float(value or "nan") if name in numbers else value
        except ValueError:
            raise CommandError(f"the feature {name!r} is a number, not {value!r}") from None
    return context


def _all(client: Client, times: TimeOptions) -> list[Analysis]:
    analyses = []
    for name in client.list_bandits():
        with suppress(NotFoundError):  # It was deleted after it was listed.
            analyses.append(client.bandit(name).analysis(busiest=1, **times.arguments()))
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
