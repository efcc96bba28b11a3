"""What the commands that open a store themselves share."""

from importlib.util import find_spec
from typing import Annotated

import typer

from betabucket_cli.console import CommandError

DEFAULT_STORE = "./betabucket-data"

StoreOption = Annotated[
    str, typer.Option(envvar="BETABUCKET_STORE", help="A folder, or valkey://HOST:PORT.")
]
AcceptUnsafeStore = Annotated[
    bool,
    typer.Option(
        "--accept-unsafe-store",
        envvar="BETABUCKET_ACCEPT_UNSAFE_STORE",
        help="Use a Valkey that may evict keys, or does not sync each write.",
    ),
]
AcceptFailoverLoss = Annotated[
    bool,
    typer.Option(
        "--accept-failover-loss",
        envvar="BETABUCKET_ACCEPT_FAILOVER_LOSS",
        help="Acknowledge a write without waiting for Valkey's replicas.",
    ),
]


def require_unix(command: str) -> None:
    """A store needs Unix's file locks and synced folders, and a server its signals."""
    if find_spec("fcntl") is None:
        raise CommandError(
            f"`betabucket {command}` needs Linux or macOS. On Windows, run it in WSL or a container"
        )
