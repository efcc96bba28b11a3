"""JSON Lines: an object on each line."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from betabucket import InvalidRequestError
from betabucket._wire import scalars
from betabucket._wire.nesting import flat_row
from betabucket_cli.console import CommandError
from betabucket_cli.tables.table import Columns, Row, float_text, folded, problem_in
from betabucket_cli.tables.text import TextTable
from betabucket_cli.wording import quoted

_LINES_SAMPLED = 1000
# Python's json module writes a missing number as NaN, and Infinity, which JSON does not have.
_STRING_OR_NOT_FINITE = re.compile(r'"(?:[^"\\]|\\.)*+"?|NaN|-?Infinity')
_AS_JSON = {"NaN": "null", "Infinity": '"inf"', "-Infinity": '"-inf"'}

_client_text = lru_cache(maxsize=4096, typed=True)(scalars.text)


class JsonLinesTable(TextTable):
    """Nested keys go by their path, as `user.country`."""

    def __init__(self, path: Path, encoding: str, expected: Sequence[str]) -> None:
        super().__init__(path, encoding)
        self._find_columns(until=expected)
        if not self.columns:
            raise CommandError(f"{path} is empty; it needs an object on each line")

    def find_late_columns(self, name: str = "") -> None:
        if not name:
            self._find_columns(until=None)
        elif not self.has(name) and any(name in "".join(block).lower() for block in self._blocks()):
            self._find_columns(until=[*self.columns, name])

    def rows(self, columns: Sequence[int]) -> Iterator[Row]:
        keys = [self.columns[column] for column in columns]
        records = self._records()
        for record in map(self._flat, records) if any("." in key for key in keys) else records:
            values = map(record.get, keys)
            yield tuple([value if type(value) is str else self._text(value) for value in values])

    def _find_columns(self, until: Sequence[str] | None) -> None:
        """Loggers leave out a key that has no value, so an expected one may first come late."""
        keys: dict[str, None] = {}
        lacking = set(map(folded, until or ()))
        for count, record in enumerate(self._records(), 1):
            if not record.keys() <= keys.keys() or dict in map(type, record.values()):
                new = [key for key in self._flat(record) if key not in keys]
                keys |= dict.fromkeys(new)
                lacking.difference_update(map(folded, new))
            if count >= _LINES_SAMPLED and until is not None and not lacking:
                break
        self.columns = list(keys)

    def _flat(self, record: dict[str, Any]) -> dict[str, Any]:
        try:
            return flat_row(record, "record")
        except InvalidRequestError as error:
            raise self.error(problem_in(error)) from None

    def _text(self, value: object) -> str:
        """As the client writes it, so that a feature hashes as it does when it is served."""
        if isinstance(value, float):
            return float_text(value)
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
