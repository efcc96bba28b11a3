"""`betabucket serve`."""

import signal
import threading
from typing import Annotated

import typer

from betabucket_cli.console import CommandError


def command(
    listen: Annotated[
        str, typer.Option(help="HOST:PORT. Port 0 takes a free one.")
    ] = "127.0.0.1:50051",
    store: Annotated[str, typer.Option(help="A folder, or valkey://…")] = "./betabucket-data",
    seed: Annotated[int | None, typer.Option(min=0, help="Make the draws repeatable.")] = None,
) -> None:
    """Run a server until it is sent SIGTERM or Ctrl-C."""
    from betabucket_server.journal.contract import StoreError
    from betabucket_server.journal.stores import open_store
    from betabucket_server.rpc.server import Server

    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    try:
        server = Server(open_store(store), listen, seed=seed)
    except StoreError as error:
        raise CommandError(str(error)) from error
    with server:
        print(f"listening on {server.address}", flush=True)
        stopping.wait()
