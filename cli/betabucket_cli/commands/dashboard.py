"""`betabucket dashboard`."""

from contextlib import suppress
from time import sleep
from typing import Annotated

import typer

from betabucket_cli.connection import Connection
from betabucket_cli.console import CommandError
from betabucket_cli.interrupts import Interrupts, signals_to


def command(
    connection: Connection,
    listen: Annotated[
        str, typer.Option(help="HOST:PORT for the page. Port 0 takes a free one.")
    ] = "127.0.0.1:8051",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name that it may be opened by. It can be repeated."),
    ] = None,
    allow_unauthenticated: Annotated[
        bool, typer.Option("--allow-unauthenticated", help="Beyond loopback, let anyone read.")
    ] = False,
) -> None:
    """Serve a read-only page that shows every bandit live, until SIGTERM or Ctrl-C."""
    from betabucket_cli.dashboard.running import dashboard
    from betabucket_server.rpc.addresses import Address

    address = Address.parse(listen)
    if not (address.host.is_loopback or allow_unauthenticated):
        raise CommandError(
            f"anyone who reaches {address} could read every bandit; listen on loopback, behind a "
            "tunnel or a proxy that logs people in, or accept that with --allow-unauthenticated"
        )
    host_names = [*(allow_host or []), listen.rpartition(":")[0]]
    with (
        suppress(KeyboardInterrupt),
        signals_to(Interrupts()),
        dashboard(connection, address, host_names) as url,
    ):
        print(f"the dashboard of {connection.address} is at {url}", flush=True)
        while True:  # In naps, since a signal that lands on another thread would not end a wait.
            sleep(0.2)
