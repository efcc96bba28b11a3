"""The options by which a user says how to read a file."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from betabucket_cli.console import CommandError


def column_option(text: str) -> Any:
    return typer.Option(help=text, metavar="COLUMN", rich_help_panel="Columns")


@dataclass(frozen=True)
class ReadingOptions:
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: . or ,")] = None
    features_as: Annotated[
        str | None, typer.Option(help="Read a CSV's 30.0 and True as text, or as typed values.")
    ] = None
    names_as: Annotated[str | None, typer.Option(help="The same, for arms and segments.")] = None
    missing: Annotated[
        list[str] | None,
        typer.Option(help="Text that marks a missing value, such as NULL.", metavar="TEXT"),
    ] = None
    not_missing: Annotated[
        list[str] | None,
        typer.Option(help="Text such as None that is a real value.", metavar="TEXT"),
    ] = None
    encoding: Annotated[str, typer.Option(help="Such as cp1252 or utf-16.")] = "utf-8"

    def __post_init__(self) -> None:
        for option, reading in [("--features-as", self.features_as), ("--names-as", self.names_as)]:
            if reading not in (None, "text", "typed"):
                raise CommandError(f"{option} is either text or typed")
