"""The terminal. Markup is off, so that users' names are printed as they are."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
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


def say(words: str) -> None:
    """Print whole lines, which are left for the terminal to wrap."""
    out.print(_printable_lines(words), soft_wrap=True)


def print_result(as_json: bool, figures: object, words: str) -> None:
    if as_json:
        print(json.dumps(figures, default=asdict))
    else:
        say(words)


def print_error(message: str) -> None:
    err.print(Text.assemble(("error: ", "bold red"), _printable_lines(message)), soft_wrap=True)


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def plain_table(*headers: str) -> Table:
    """A table with no borders. A header that begins with > is that of a column of numbers."""
    table = Table(box=None, pad_edge=False, caption_justify="left", caption_style="dim")
    for header in headers:
        if header.startswith(">"):
            table.add_column(header[1:], justify="right", no_wrap=True)
        else:
            table.add_column(header, overflow="fold")
    return table


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A bar on standard error, if that is a terminal. Give it a caption and the share done."""
    from rich import progress

    columns = (
        progress.BarColumn(20),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    bar = progress.Progress(*columns, console=err, transient=True, disable=not err.is_interactive)
    task = bar.add_task("", total=1)
    with bar:
        yield lambda caption, done: bar.update(task, description=printable(caption), completed=done)
