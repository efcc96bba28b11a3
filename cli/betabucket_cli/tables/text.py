"""What the formats that are made of lines share."""

import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TextIO

from betabucket_cli.console import CommandError
from betabucket_cli.tables.table import Table
from betabucket_cli.wording import quoted

_BLOCK = 2**16
_SHORTEST_BEGINNING = 2048
_LAYOUT = b'\r\n\t ",;|'


class TextTable(Table):
    """A file of text, which may be gzipped."""

    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(path)
        self._encoding = encoding
        self._latest_blocks = ("", "")

    def fingerprints(self) -> list[str]:
        """Each beginning is a quarter longer than the last. Layout makes no difference to them."""
        digest, found, length, mark = hashlib.sha256(), [], 0, _SHORTEST_BEGINNING
        with self._blocks() as blocks:
            for block in blocks:
                content = "".join(block).encode(errors="replace").translate(None, _LAYOUT)
                while length + len(content) > mark:
                    digest.update(content[: mark - length])
                    found.append(digest.hexdigest())
                    content, length, mark = content[mark - length :], mark, mark + mark // 4
                digest.update(content)
                length += len(content)
        return [*found, digest.hexdigest()]

    @contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        with self._blocks() as blocks:
            yield chain.from_iterable(blocks)

    @contextmanager
    def _blocks(self) -> Iterator[Iterator[list[str]]]:
        size = max(1, self.path.stat().st_size)
        with self.path.open("rb") as raw, self._decoded(raw) as text:

            def blocks() -> Iterator[list[str]]:
                while block := text.readlines(_BLOCK):
                    self.progress = raw.tell() / size
                    self._latest_blocks = (self._latest_blocks[1], "".join(block))
                    yield block

            try:
                yield blocks()
            except UnicodeError:
                raise CommandError(
                    f"{self.path} is not {self._encoding.removesuffix('-sig')} text; save it as "
                    "UTF-8, or give its --encoding, such as cp1252 or utf-16"
                ) from None
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise CommandError(f"{self.path} is not a whole gzip file: {error}") from None

    def _decoded(self, raw: BinaryIO) -> TextIO:
        source = gzip.GzipFile(fileobj=raw) if self.path.suffix.lower() == ".gz" else raw
        try:
            return io.TextIOWrapper(source, self._encoding, newline="")
        except LookupError:
            raise CommandError(f"there is no encoding {quoted(self._encoding)}") from None
