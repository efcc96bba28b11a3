"""The terminal. Markup is off, so that users' names are printed as they are."""

from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]


class CommandError(Exception):
    """A command cannot go on. The message says why, and what to do."""


def printable(text: str) -> str:
    """Spell out the control characters that would otherwise steer the terminal."""
    return "".join(
        ascii(letter)[1:-1] if letter < " " or "\x7f" <= letter <= "\x9f" else letter
        for letter in text
    )


def print_error(message: str) -> None:
    lines = "\n".join(map(printable, message.split("\n")))
    err.print(Text.assemble(("error: ", "bold red"), lines), soft_wrap=True)
