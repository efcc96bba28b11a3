"""Exploration in lists that the caller has ranked."""

from collections.abc import Iterable
from itertools import accumulate, chain
from typing import Any

import numpy as np

from betabucket._operations.deciding import NO_ANSWER, decide_in_parts
from betabucket._operations.handle import Handle
from betabucket._operations.parts import rows_in_a_part
from betabucket._operations.select_many import Units, unit_column
from betabucket._transport.steps import Operation
from betabucket._wire import columns, scalars
from betabucket._wire.contexts import Context, Contexts, context_columns
from betabucket._wire.name_lists import Names, NamesByRow, RowLists, copied_by_row, is_row
from betabucket.decisions import RerankedBatch, RerankedPage
from betabucket.errors import InvalidRequestError
from betabucket.v1 import bandit_service_pb2 as api


def rerank(
    bandit: Handle,
    /,
    context: Context,
    items: Names,
    *,
    scores: Iterable[float] | None = None,
    slot: int | None = None,
    weight: float | None = None,
    unit: scalars.Key | None = None,
    fallback: Names | bool | None = None,
    timeout: scalars.Duration | None = None,
) -> Operation[RerankedPage]:
    """Add exploration to `items`, a list ranked best first. Give `slot`, or `scores` and `weight`.

    With `slot`, the item at that position, from 1, gives way to an active arm that is not in the
    list. With `scores`, each item that is an active arm is rescored as
    score + weight × (draw − mean of the scores), and the `max_explored` lifted most move up.

    If the server cannot answer within `timeout`, the page has the items of `fallback`, where that
    is given, and no decisions. With `fallback=True` they are `items` as they came.
    """
    spare = (
        fallback if isinstance(fallback, bool | None) else [columns.name_list(fallback, "fallback")]
    )
    row_scores = None if scores is None else [columns.as_list(scores, "scores")]
    row_items = [columns.name_list(items, "items")]
    pages = yield from rerank_batch(
        bandit,
        [context],
        row_items,
        scores=row_scores,
        slot=slot,
        weight=weight,
        units=[unit],
        fallback=spare,
        timeout=timeout,
    )
    return pages[0]


def rerank_batch(
    bandit: Handle,
    /,
    contexts: Contexts,
    items: NamesByRow,
    *,
    scores: Iterable[float] | Iterable[Iterable[float]] | None = None,
    slot: int | None = None,
    weight: float | None = None,
    units: Units | None = None,
    fallback: NamesByRow | bool | None = None,
    timeout: scalars.Duration | None = None,
) -> Operation[RerankedBatch]:
    """`rerank` for each row. All rows fall back, or none.

    `items`, `scores` and `fallback` are each one list for all rows, or one a row.
    """
    batch = context_columns(contexts, bandit.buckets)
    unit_texts = unit_column(units, batch.rows)
    # Copied, since the new order is worked out only when it is read.
    lists = copied_by_row(items, "items", batch.rows)
    ranked = RowLists(lists)
    if isinstance(fallback, bool | None):
        spare = lists if fallback else None
    else:
        spare = copied_by_row(fallback, "fallback", batch.rows)
    starts = list(accumulate(map(len, lists), initial=0))
    all_scores = None if scores is None else _flat_scores(scores, lists)
    slot = None if slot is None else scalars.whole(slot, "slot", least=1)
    weight = None if weight is None else scalars.number(weight, "weight")

    def build(part: slice) -> api.RerankBatchRequest:
        request = api.RerankBatchRequest(
            bandit=bandit.name, units=unit_texts[part], slot=slot, weight=weight
        )
        batch.write(request.contexts, part)
        ranked.write(request.items, part)
        if all_scores is not None:
            columns.put_doubles(
                request, "scores", all_scores[starts[part.start] : starts[part.stop]]
            )
        return request

    size = rows_in_a_part(batch.rows, names=starts[-1])
    try:
        reply, segments = yield from decide_in_parts(
            bandit.session, build, api.RerankBatchResponse, batch.rows, size, timeout
        )
    except NO_ANSWER:
        if spare is None:
            raise
        return RerankedBatch.fallback(spare)
    return RerankedBatch(reply, segments, ranked.lists, replaces=slot is not None)


def _flat_scores(scores: Any, items: list[list[str]]) -> columns.Floats:
    given = columns.as_list(scores, "scores")
    is_shared = not (given and is_row(given[0]))
    rows = [given] * len(items) if is_shared else columns.each(columns.as_list, given, "scores")
    columns.check_rows(rows, "scores", len(items))
    if uneven := [row for row, names in enumerate(items) if len(rows[row]) != len(names)]:
        raise scalars.refusal("scores", "give one score for each item", uneven)
    flat = given if is_shared else list(chain.from_iterable(rows))
    try:
        return np.tile(columns.numbers(flat, "scores", len(flat)), len(items) if is_shared else 1)
    except InvalidRequestError:  # name the rows, not the places in `flat`
        columns.each(lambda row, field: columns.numbers(row, field, len(row)), rows, "scores")
        raise
