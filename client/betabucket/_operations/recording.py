"""Outcomes that had no decision here."""

import hashlib
import math
import os
from collections.abc import Iterable

from betabucket._operations.handle import Handle
from betabucket._operations.parts import send_in_parts
from betabucket._transport.steps import Operation
from betabucket._wire import columns, scalars
from betabucket._wire.contexts import Contexts, context_columns
from betabucket.buckets import Features
from betabucket.errors import LimitExceededError, NotFoundError
from betabucket.v1 import bandit_service_pb2 as api

_MODELLED_ROWS = 1000  # the most that the server takes in a call, under `Features`


def record(
    bandit: Handle,
    /,
    contexts: Contexts,
    arms: Iterable[str],
    trials: Iterable[float] | float,
    successes: Iterable[float] | float,
    *,
    values: Iterable[float | None] | float | None = None,
    occurred_at: Iterable[scalars.Moment | None] | scalars.Moment | None = None,
    squares: Iterable[float] | float | None = None,
    value_squares: Iterable[float | None] | float | None = None,
    valued: Iterable[float] | float | None = None,
    key: str | None = None,
    keep_key: bool = False,
    validate_only: bool = False,
    undo: bool = False,
) -> Operation[bool]:
    """Add outcomes from history or from another system, and say whether anything was added.

    A hashed bandit's contexts may be the numbers of its buckets. Every row is checked before any
    counts. A repeat with the same `key` counts once, for 24 hours, or with `keep_key` for ever;
    so give one if you would repeat the call after an error. `validate_only` stores nothing, and
    says whether anything would be added.

    `occurred_at` is a column, or one time for all. A row with a time ages from then, and is in the
    timeline and in an analysis of that time. Give a long history in order of time.
    `squares` is each row's sum of squared rewards, which sharpens the analysis of fractions.

    `values` is each row's sum of values, or None where that is not known. For a row with several
    rewards, `value_squares` says how much they vary, and `valued` how many of them have a value.

    `undo` takes back the same call, if that had `keep_key`, and says whether it still counted. The
    key is then free. It raises `NotFoundError` for a key that never counted.

    At a limit on cells or segments, `LimitExceededError.rows` are the rows that have no room. With
    no `key`, the others were added. With one, repeat the call once there is room.
    """
    batch = context_columns(contexts, bandit.buckets, by_number=True)
    names = columns.names(arms, "arms")
    columns.check_rows(names, "arms", batch.rows)
    counts = {
        "trials": columns.numbers(trials, "trials", batch.rows),
        "successes": columns.numbers(successes, "successes", batch.rows),
    }
    if occurred_at is not None:
        counts["occurred_at"] = columns.moments(occurred_at, "occurred_at", batch.rows)
    if squares is not None:
        counts["squares"] = columns.numbers(squares, "squares", batch.rows)
    for field, given in (("values", values), ("value_squares", value_squares), ("valued", valued)):
        if given is not None:
            counts[field] = columns.numbers(given, field, batch.rows, _number_or_missing)
    if undo and key is None:
        raise scalars.refusal("key", "give the key that these outcomes were recorded with")
    batch_key = os.urandom(16).hex() if key is None else scalars.name(key, "key")

    def build(part: slice) -> api.RecordRequest:
        request = api.RecordRequest(
            bandit=bandit.name,
            arms=names[part],
            key=_part_key(batch_key, part.start),
            keep_key=keep_key,
            allow_partial=key is None and not validate_only,
            validate_only=validate_only,
        )
        batch.write(request.contexts, part)
        for field, column in counts.items():
            columns.put_doubles(request, field, column[part])
        return request

    def send(request: api.RecordRequest) -> Operation[api.RecordResponse]:
        if not undo:
            return (yield from bandit.session.call(request, api.RecordResponse))
        undoing = api.UndoRecordRequest(record=request)
        try:
            reply = yield from bandit.session.call(undoing, api.UndoRecordResponse)
        except NotFoundError as error:
            if error.field != "key" or request.key == batch_key:
                raise
            return api.RecordResponse(duplicate=True)  # The call was cut short before this part.
        return api.RecordResponse(duplicate=reply.duplicate)

    size = _MODELLED_ROWS if isinstance(bandit.buckets, Features) else None
    check = None if validate_only else send
    parts = yield from send_in_parts(build, send, batch.rows, size=size, check=check)
    _raise_for_refused_rows(parts)
    # With a key of our own making, a duplicate is this call's own retry, so the rows were added.
    return any(key is None or not reply.duplicate for _, reply in parts)


def _number_or_missing(value: object, field: str) -> float:
    return math.nan if scalars.is_missing(value) else scalars.number(value, field)


def _raise_for_refused_rows(parts: list[tuple[api.RecordRequest, api.RecordResponse]]) -> None:
    rows: list[int] = []
    first_row = 0
    for request, reply in parts:
        rows += (first_row + row for row in reply.refused_rows)
        first_row += len(request.arms)
    if rows:
        raise LimitExceededError(
            f"arms[{rows[0]}]: the limit on cells or segments left no room for {len(rows):,} of "
            f"{first_row:,} rows. The others were added; make room, and send just those in `.rows`",
            field="arms",
            rows=rows,
        )


def _part_key(key: str, first_row: int) -> str:
    """The same rows split in the same way, so a repeat adds just the parts that are missing."""
    return hashlib.sha256(f"{first_row}:{key}".encode()).hexdigest() if first_row else key
