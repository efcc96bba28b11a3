"""JSON Lines: an object on each line."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from betabucket._wire import scalars
from betabucket_cli.console import CommandError
from betabucket_cli.tables.table import Columns, Row
from betabucket_cli.tables.text import TextTable
from betabucket_cli.wording import quoted

_LINES_SAMPLED = 1000
# Python's json module writes a missing number as NaN, and Infinity, which JSON does not have.
_STRING_OR_NOT_FINITE = re.compile(r'"(?:[^"\\]|\\.)*+"?|NaN|-?Infinity')
_AS_JSON = {"NaN": "null", "Infinity": '"inf"', "-Infinity": '"-inf"'}

_client_text = lru_cache(maxsize=4096, typed=True)(scalars.text)


class JsonLinesTable(TextTable):
    def __init__(self, path: Path, encoding: str, expected: Sequence[str]) -> None:
        super().__init__(path, encoding)
        # Loggers leave out a key that has no value, so an expected one may first come late.
        self.columns = []
        keys: dict[str, Any] = {}
        records = self._records()
        while sample := list(islice(records, _LINES_SAMPLED)):
            for record in sample:
                keys |= record
            self.columns = list(keys)
            if all(map(self.has, expected)):
                break
        if not self.columns:
            raise CommandError(f"{path} is empty; it needs an object on each line")

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        keys = [self.columns[column] for column in columns]
        for record in self._records():
            values = map(record.get, keys)
            yield tuple([value if type(value) is str else self._text(value) for value in values])

    def _text(self, value: object) -> str:
        """As the client writes it, so that a feature hashes as it does when it is served."""
        if isinstance(value, float) and not value.is_integer():
            return repr(value)  # the client refuses a fraction, but a reward may be one
        try:
            return _client_text(value, "value")
        except TypeError:  # a list or an object, which the cache cannot hash
            problem = f"{quoted(value)} is not a single value; give text or a number"
            raise self.error(problem) from None

    def _records(self) -> Iterator[dict[str, Any]]:
        decode = msgspec.json.Decoder(dict[str, Any]).decode
        for number, line in enumerate(self._lines(), 1):
            self.position = number
            if "NaN" in line or "Infinity" in line:
                line = _STRING_OR_NOT_FINITE.sub(lambda at: _AS_JSON.get(at[0], at[0]), line)
            if not line.isspace():
                try:
                    yield decode(line)
                except (msgspec.DecodeError, RecursionError) as error:
                    problem = f"{quoted(line.strip())} is not a JSON object ({error})"
                    raise self.error(f"{problem}; write one whole object a line") from None


def write_json_lines(path: Path, columns: Columns) -> None:
    encode = msgspec.json.Encoder().encode
    with path.open("wb") as file:
        for row in zip(*(values for _, values in columns.values()), strict=True):
            file.write(encode(dict(zip(columns, row, strict=True))) + b"\n")
