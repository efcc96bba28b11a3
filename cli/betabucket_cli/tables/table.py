"""What every format offers: named columns, rows of text, and errors that say where."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from betabucket import InvalidRequestError
from betabucket._wire.scalars import is_round
from betabucket_cli.console import CommandError
from betabucket_cli.wording import quoted, suggestion

Row = tuple[str, ...]
Columns = dict[str, tuple[type, Sequence[object]]]
"""For writing: each column's type (str, int or float) and its values."""


def folded(header: str) -> str:
    """A column's name without what people vary: its case, spaces, dashes and underscores."""
    return re.sub(r"[\s_\-\ufeff]+", "", header).casefold()


def float_text(number: float) -> str:
    """As the client writes a whole one, unless it may be rounded.

    That gets scientific notation, which is a number still, and is refused as a name.
    """
    if not number.is_integer():
        return repr(number)
    if abs(number) < 2**53 or is_round(number):
        return str(int(number))
    return np.format_float_scientific(number, trim="0")


def problem_in(error: InvalidRequestError) -> str:
    """The client's words without its field and row, for an error that names the file's."""
    return str(error).partition(": ")[2]


class Table(ABC):
    """A file that is read a row at a time, as often as needed. Every value is text."""

    columns: list[str]
    decimal: str | None = "."
    """The decimal mark that the format implies, if it implies one."""
    unit = "line"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.title = str(path)
        self.position = 0
        """The line, or the row, that `rows` last gave."""
        self.progress = 0.0
        """The share of the file that `rows` has read."""

    @abstractmethod
    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        """These columns of each row that is not blank. A missing value is empty."""

    @abstractmethod
    def fingerprints(self) -> list[str]:
        """Digests of ever longer beginnings of the file, the last being of all of it."""

    def piece_fingerprints(self) -> list[str]:
        """Those of its files, if it is a folder."""
        return []

    def find_late_columns(self, name: str = "") -> None:  # noqa: B027
        """Complete `columns`, where the format has no header: with this one, or with all."""

    def is_typed(self, column: int) -> bool:
        """Whether the format tells numbers, bools and missing values from text."""
        return True

    def holds_number(self, column: int) -> bool:
        """Whether the latest row is known to have a number there, and not text that is one."""
        return False

    def name(self, value: str) -> str:
        """The name that a value stands for."""
        return value

    def has_stray_spaces(self, value: str) -> bool:
        """Whether a value in the latest row has spaces around it that may not be meant."""
        return False

    def lacks_usual_quotes(self, value: str) -> bool:
        """Whether the file puts text in quotes, and a value in the latest row has none."""
        return False

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.columns)

    def column(self, name: str) -> int:
        """Find a column by its exact name or, failing that, in another case or spacing."""
        found = [at for at, header in enumerate(self.columns) if header == name] or [
            at for at, header in enumerate(self.columns) if folded(header) == folded(name)
        ]
        if not found:
            advice = suggestion(name, self.columns)
            raise CommandError(f"{self.title} has no column {quoted(name)}; {advice}")
        if len(found) > 1:
            raise CommandError(f"{self.path} has {len(found)} columns {quoted(name)}; rename one")
        return found[0]

    def refuse_repeated(self, columns: Sequence[int], among: Sequence[int]) -> None:
        for column in columns:
            if among.count(column) > 1:
                name = quoted(self.columns[column])
                raise CommandError(f"column {name} is used twice; give each option its own column")

    def error(self, problem: str, column: int | None = None) -> CommandError:
        """An error about the row that `rows` last gave."""
        where = "" if column is None else f", column {quoted(self.columns[column])}"
        return CommandError(f"{self._place()}{where}: {problem}")

    def _place(self) -> str:
        return f"{self.path}, {self.unit} {self.position}"
