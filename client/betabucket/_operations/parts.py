"""Sends a batch of any length as parts that fit a call and do not hold up other callers."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from google.protobuf.message import Message

from betabucket._transport.calls import Reply
from betabucket._transport.steps import Operation
from betabucket.errors import BetabucketError, LimitExceededError

Request = TypeVar("Request", bound=Message)

PART_ROWS = 10_000
_PART_NAMES = 100_000
_PART_BYTES = 2**20

_ROW_IN_MESSAGE = re.compile(r"^([^\s\[]+)\[(\d+)\]")


class Part(NamedTuple, Generic[Request]):
    rows: range
    request: Request


def rows_in_a_part(rows: int, *, names: int, decisions_in_a_row: int = 1) -> int:
    """`names` is the total length of the lists that the rows have of their own."""
    return max(1, min(PART_ROWS // decisions_in_a_row, _PART_NAMES * rows // max(1, names)))


@dataclass(frozen=True)
class Batch(Generic[Request, Reply]):
    """`build` makes the request for some rows, and `send` sends one.

    `check` has the server look at a part and store nothing. Where there are several parts, all are
    checked before any is sent.
    """

    build: Callable[[slice], Request]
    send: Callable[[Request], Operation[Reply]]
    check: Callable[[Request], Operation[Any]] | None = None

    def run(self, rows: int, size: int | None = None) -> Operation[list[tuple[Request, Reply]]]:
        return self._send_all(self._split(range(rows), size or PART_ROWS))

    def _send_all(self, parts: list[Part[Request]]) -> Operation[list[tuple[Request, Reply]]]:
        if self.check and len(parts) > 1:
            parts = yield from self._checked(parts, self.check)
        answered = []
        for part in parts:
            try:
                with _callers_rows(part.rows):
                    answered.append((part.request, (yield from self.send(part.request))))
            except LimitExceededError as error:
                answered += yield from self._send_all(self._split_to_fit(part, error))
        return answered

    def _checked(
        self, parts: list[Part[Request]], check: Callable[[Request], Operation[Any]]
    ) -> Operation[list[Part[Request]]]:
        fitting = []
        for part in parts:
            try:
                with _callers_rows(part.rows):
                    yield from check(part.request)
                fitting.append(part)
            except LimitExceededError as error:
                fitting += yield from self._checked(self._split_to_fit(part, error), check)
        return fitting

    def _split_to_fit(self, part: Part[Request], error: LimitExceededError) -> list[Part[Request]]:
        if not 0 < error.fitting_rows < len(part.rows):
            raise error
        return self._split(part.rows, error.fitting_rows)

    def _split(self, rows: range, size: int) -> list[Part[Request]]:
        parts = []
        for offset in range(0, len(rows), size):
            some = rows[offset : offset + size]
            request = self.build(slice(some.start, some.stop))
            if len(some) > 1 and (pieces := self._pieces_by_bytes(request)) > 1:
                parts += self._split(some, -(-len(some) // pieces))
            else:
                parts.append(Part(some, request))
        return parts

    def _pieces_by_bytes(self, request: Request) -> int:
        size = request.ByteSize()
        if size > _PART_BYTES:  # splitting does not shrink what the rows share
            size -= self.build(slice(0, 0)).ByteSize()
        return -(-size // _PART_BYTES)


def only_checked(request: Request) -> Request:
    """A copy of a request, with `validate_only` set."""
    flag: dict[str, Any] = {"validate_only": True}
    copy = type(request)(**flag)
    copy.MergeFrom(request)
    return copy


@contextmanager
def _callers_rows(rows: range) -> Iterator[None]:
    """Renumber the rows in a refusal, from the part's to the whole batch's."""
    try:
        yield
    except BetabucketError as error:
        if error.rows:
            error.rows = [rows.start + row for row in error.rows]
            error.args = (
                _ROW_IN_MESSAGE.sub(lambda at: f"{at[1]}[{rows.start + int(at[2])}]", str(error)),
            )
        raise
