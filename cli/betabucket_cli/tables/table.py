"""What every format offers: named columns, rows of text, and errors that say where."""

import gzip
import io
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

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

    def __init__(self, path: Path) -> None:
        self.path = path
        self.position = 0
        """The line, or Parquet's row, that `rows` last gave."""
        self.progress = 0.0
        """The share of the file that `rows` has read."""

    @abstractmethod
    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        """These columns of each row that is not blank. A missing value is empty."""

    def name(self, value: str) -> str:
        """The name that a value stands for."""
        return value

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


class TextTable(Table):
    """A format made of lines, which may be gzipped."""

    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(path)
        self._encoding = encoding

    @contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        with self.path.open("rb") as raw:
            size = max(1, self.path.stat().st_size)

            def lines(text: TextIO) -> Iterator[str]:
                while block := text.readlines(2**16):
                    self.progress = raw.tell() / size
                    yield from block

            try:
                with self._decoded(raw) as text:
                    yield lines(text)
            except UnicodeError:
                raise CommandError(
                    f"{self.path} is not {self._encoding.removesuffix('-sig')} text; save it as "
                    "UTF-8, or give its --encoding, such as cp1252 or utf-16"
                ) from None
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise CommandError(f"{self.path} is not a whole gzip file: {error}") from None

    def _decoded(self, raw: BinaryIO) -> TextIO:
        source = gzip.open(raw) if self.path.suffix.lower() == ".gz" else raw  # noqa: SIM115
        try:
            return io.TextIOWrapper(source, self._encoding, newline="")
        except LookupError:
            raise CommandError(f"there is no encoding {quoted(self._encoding)}") from None
