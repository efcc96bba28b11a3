"""What every format offers: named columns, rows of text, and errors that say where."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from betabucket_cli.console import CommandError
from betabucket_cli.wording import quoted, suggestion

Row = tuple[str, ...]
Columns = dict[str, tuple[type, Sequence[object]]]
"""For writing: each column's type (str, int or float) and its values."""


def folded(header: str) -> str:
    """A column's name without what people vary: its case, spaces, dashes and underscores."""
    return re.sub(r"[\s_\-\ufeff]+", "", header).casefold()


class Table(ABC):
    """A file that is read a row at a time, as often as needed. Every value is text."""

    columns: list[str]
    decimal: str | None = "."
    """The decimal mark that the format implies, if it implies one."""
    unit = "line"
    has_types = True
    """Whether the format tells numbers and bools from text."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.position = 0
        """The line, or Parquet's row, that `rows` last gave."""
        self.progress = 0.0
        """The share of the file that `rows` has read."""

    @abstractmethod
    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        """These columns of each row that is not blank. A missing value is empty."""

    @abstractmethod
    def fingerprints(self) -> list[str]:
        """Digests of ever longer beginnings of the file, the last being of all of it."""

    def name(self, value: str) -> str:
        """The name that a value stands for."""
        return value

    def has_stray_spaces(self, value: str) -> bool:
        """Whether a value in the latest row has spaces around it that may not be meant."""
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
            raise CommandError(f"{self.path} has no column {quoted(name)}; {advice}")
        if len(found) > 1:
            raise CommandError(f"{self.path} has {len(found)} columns {quoted(name)}; rename one")
        return found[0]

    def error(self, problem: str, column: int | None = None) -> CommandError:
        """An error about the row that `rows` last gave."""
        where = "" if column is None else f", column {quoted(self.columns[column])}"
        return CommandError(f"{self.path}, {self.unit} {self.position}{where}: {problem}")
