"""Gathers the commands, and turns a refusal into a message and an exit status."""

import importlib
import io
import pkgutil
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from betabucket import AuthError, BetabucketError
from betabucket_cli import commands
from betabucket_cli.console import CommandError, print_error
from betabucket_cli.option_groups import with_option_groups
from betabucket_server.journal.contract import StoreError

app = typer.Typer(
    help="Contextual Thompson sampling as a gRPC service.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"auto_envvar_prefix": "BETABUCKET"},
)
for found in pkgutil.iter_modules(commands.__path__):
    module = importlib.import_module(f"{commands.__name__}.{found.name}")
    settings = getattr(module, "CONTEXT_SETTINGS", None)
    app.command(found.name.rstrip("_"), context_settings=settings)(
        with_option_groups(module.command)
    )


def _print_version(asked: bool) -> None:
    if asked:
        print(f"betabucket {version('betabucket')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, allow_from_autoenv=False, help="Show the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may be outside the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="betabucket")
    except (BetabucketError, CommandError, StoreError, OSError) as error:
        print_error(_in_words(error))
        sys.exit(1)


def _in_words(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, AuthError):
        return f"{error}\nGive a token, without its ROLE:, in BETABUCKET_TOKEN or --token."
    return str(error)
