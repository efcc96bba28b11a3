"""The terminal. Markup is off, so that users' names are printed as they are."""

import re
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

_STEERING = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]


class CommandError(Exception):
    """A command cannot go on. The message says why, and what to do."""


def printable(text: str) -> str:
    """Spell out the control characters that would otherwise steer the terminal or reverse text."""
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], text)


def print_error(message: str) -> None:
    lines = "\n".join(map(printable, message.split("\n")))
    err.print(Text.assemble(("error: ", "bold red"), lines), soft_wrap=True)
