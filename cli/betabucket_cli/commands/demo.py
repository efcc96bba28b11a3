"""`betabucket demo`."""

from contextlib import ExitStack
from typing import Annotated

import typer

from betabucket import Client
from betabucket_cli.console import JsonFlag, err, out
from betabucket_cli.interrupts import Interrupts, signals_to
from betabucket_cli.serving.server_process import temporary_server
from betabucket_cli.serving.store_options import require_unix


def command(
    seconds: Annotated[int, typer.Option(min=0, max=600, help="How long the show lasts.")] = 8,
    seed: Annotated[int | None, typer.Option(min=0, help="Make the run repeatable.")] = None,
    json: JsonFlag = False,
) -> None:
    """Watch segments with different tastes find their best arms, on a temporary server."""
    from betabucket_cli.demo import audience, screen

    require_unix("demo")
    seeded = [] if seed is None else ["--seed", str(seed)]
    with signals_to(interrupts := Interrupts()), ExitStack() as stack:
        with err.status("Starting a server. Its first start compiles the sampler, and is slow."):
            server = stack.enter_context(temporary_server(*seeded))
        client = stack.enter_context(Client(server.address, timeout=60))
        stack.callback(interrupts.hold)

        scenes = audience.play(client, seed)
        if json:
            *_, last = scenes
            out.print_json(data=screen.figures(last))
        elif out.is_interactive:
            screen.animate(scenes, seconds)
        else:
            screen.narrate(scenes)
