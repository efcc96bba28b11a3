"""What the formats that are made of lines share."""

import gzip
import io
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from betabucket_cli.console import CommandError
from betabucket_cli.tables.fingerprints import digests_of_beginnings
from betabucket_cli.tables.table import Table
from betabucket_cli.wording import quoted

_BLOCK = 2**16


class TextTable(Table):
    """A file of text, which may be gzipped."""

    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(path)
        self._encoding = encoding
        self._latest_blocks = ("", "")  # the text around the row that was last read

    def fingerprints(self) -> list[str]:
        return digests_of_beginnings(map("".join, self._blocks()))

    def _lines(self) -> Iterator[str]:
        return chain.from_iterable(self._blocks())

    def _blocks(self) -> Iterator[list[str]]:
        """The lines, many at a time, so that keeping track of them costs little."""
        size = max(1, self.path.stat().st_size)
        encoding = "utf-8-sig" if self._encoding.lower() in ("utf-8", "utf8") else self._encoding
        try:
            with self.path.open("rb") as raw:
                source = gzip.GzipFile(fileobj=raw) if self.path.suffix.lower() == ".gz" else raw
                with io.TextIOWrapper(source, encoding, newline="") as text:
                    while block := text.readlines(_BLOCK):
                        self.progress = raw.tell() / size
                        self._latest_blocks = (self._latest_blocks[1], "".join(block))
                        yield block
        except LookupError:
            raise CommandError(f"there is no encoding {quoted(self._encoding)}") from None
        except UnicodeError:
            advice = "save it as UTF-8, or give its --encoding, such as cp1252 or utf-16"
            raise CommandError(f"{self.path} is not {self._encoding} text; {advice}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise CommandError(f"{self.path} is not a whole gzip file: {error}") from None
