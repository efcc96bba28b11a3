"""Sends a batch of any length as parts that fit a call and do not hold up other callers."""

from __future__ import annotations  # or those of the inner functions are evaluated on each call

import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

from google.protobuf.message import Message

from betabucket._transport.calls import Reply
from betabucket._transport.steps import Operation
from betabucket.errors import BetabucketError, LimitExceededError

Request = TypeVar("Request", bound=Message)

PART_ROWS = 10_000
_PART_NAMES = 100_000
_PART_BYTES = 2**20

_ROW_IN_MESSAGE = re.compile(r"^([^\s\[]+)\[(\d+)\]")  # as in "arms[3]: ..."


def rows_in_a_part(rows: int, *, names: int, decisions_in_a_row: int = 1) -> int:
    """`names` is the total length of the lists that the rows have of their own."""
    return max(1, min(PART_ROWS // decisions_in_a_row, _PART_NAMES * rows // max(1, names)))


def send_in_parts(
    build: Callable[[slice], Request],
    send: Callable[[Request], Operation[Reply]],
    rows: int,
    *,
    size: int | None = None,
    check: Callable[[Request], Operation[Any]] | None = None,
) -> Operation[list[tuple[Request, Reply]]]:
    """`build` makes the request for up to `size` rows, and `send` sends it.

    Where there are several parts, all go to `check` with `validate_only` set before any is sent.
    """

    def send_each(
        parts: list[tuple[range, Request]], checking: bool
    ) -> Operation[list[tuple[range, Request, Reply]]]:
        if check and not checking and len(parts) > 1:
            parts = [part[:2] for part in (yield from send_each(parts, checking=True))]
        answered = []
        for part, request in parts:
            try:
                call = check(_validate_only(request)) if check and checking else send(request)
                answered.append((part, request, (yield from call)))
            except BetabucketError as error:
                fitting = error.fitting_rows if isinstance(error, LimitExceededError) else 0
                if not 0 < fitting < len(part):
                    _renumber_rows(error, part.start)
                    raise
                answered += yield from send_each(_split(build, part, fitting), checking)
        return answered

    answered = yield from send_each(_split(build, range(rows), size or PART_ROWS), checking=False)
    return [(request, reply) for _, request, reply in answered]


def _split(
    build: Callable[[slice], Request], rows: range, size: int
) -> list[tuple[range, Request]]:
    parts = []
    for offset in range(0, len(rows), size):
        part = rows[offset : offset + size]
        request = build(slice(part.start, part.stop))
        if (byte_count := request.ByteSize()) > _PART_BYTES:
            byte_count -= build(slice(0, 0)).ByteSize()  # every part repeats what the rows share
        if len(part) > 1 and (pieces := math.ceil(byte_count / _PART_BYTES)) > 1:
            parts += _split(build, part, math.ceil(len(part) / pieces))
        else:
            parts.append((part, request))
    return parts


def _validate_only(request: Any) -> Any:
    copy = type(request)(validate_only=True)
    copy.MergeFrom(request)
    return copy


def _renumber_rows(error: BetabucketError, first_row: int) -> None:
    """The server counts rows from the start of the part, and the caller from that of the batch."""
    if error.rows:
        error.rows = [first_row + row for row in error.rows]
        text = _ROW_IN_MESSAGE.sub(lambda at: f"{at[1]}[{first_row + int(at[2])}]", str(error))
        error.args = (text,)
