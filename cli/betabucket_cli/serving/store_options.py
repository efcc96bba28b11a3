"""The options of the commands that open a store themselves."""

from typing import Annotated

import typer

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
