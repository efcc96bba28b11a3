"""Decisions for many rows, and lists of decisions."""

from collections.abc import Iterable
from typing import TypeAlias, TypeVar

from betabucket._operations.deciding import NO_ANSWER, decide_in_parts
from betabucket._operations.handle import Handle
from betabucket._operations.parts import rows_in_a_part
from betabucket._transport.steps import Operation
from betabucket._wire import columns, scalars
from betabucket._wire.contexts import Context, ContextColumns, Contexts, context_columns
from betabucket._wire.name_lists import Names, NamesByRow, copied_by_row, name_lists
from betabucket.decisions import DecisionBatch, Page, PageBatch
from betabucket.v1 import bandit_service_pb2 as api

Units: TypeAlias = Iterable[scalars.Key | None]
Result = TypeVar("Result", DecisionBatch, PageBatch)


def select_batch(
    bandit: Handle,
    /,
    contexts: Contexts,
    *,
    candidates: NamesByRow | None = None,
    exclude: NamesByRow | None = None,
    units: Units | None = None,
    probabilities: bool = False,
) -> Operation[DecisionBatch]:
    """Choose an arm for each row, of any number, with draws of its own.

    `contexts` is a sequence, a dict of feature columns, or a table of pandas, Polars or Arrow.
    `candidates` and `exclude` are each one list for all rows, or a list for each row.
    With `probabilities`, the result has the chance that each decision had.
    """
    batch = context_columns(contexts, bandit.buckets)
    return _select(
        DecisionBatch,
        bandit,
        batch,
        candidates,
        exclude,
        units,
        probabilities=probabilities,
        top=None,
    )


def select_top(
    bandit: Handle,
    /,
    context: Context,
    k: int,
    *,
    candidates: Names | None = None,
    exclude: Names | None = None,
    unit: scalars.Key | None = None,
    fallback: Names | None = None,
    timeout: scalars.Duration | None = None,
) -> Operation[Page]:
    """Choose the `k` arms with the highest draws, best first.

    The page is shorter where fewer arms are eligible, and empty in the control group. While
    position weights are being learned, some pages are shuffled. If the server cannot answer within
    `timeout`, the page is the first `k` of `fallback`, if that is given, and is never learned from.
    """
    arms = None if fallback is None else [columns.name_list(fallback, "fallback")]
    pages = yield from select_top_batch(
        bandit,
        [context],
        k,
        candidates=candidates,
        exclude=exclude,
        units=[unit],
        fallback=arms,
        timeout=timeout,
    )
    return pages[0]


def select_top_batch(
    bandit: Handle,
    /,
    contexts: Contexts,
    k: int,
    *,
    candidates: NamesByRow | None = None,
    exclude: NamesByRow | None = None,
    units: Units | None = None,
    fallback: NamesByRow | None = None,
    timeout: scalars.Duration | None = None,
) -> Operation[PageBatch]:
    """`select_top` for each row, with the arguments of `select_batch`.

    `fallback` is one list for all rows, or a list for each. All rows fall back, or none.
    """
    top = scalars.whole(k, "k", least=1)
    batch = context_columns(contexts, bandit.buckets)
    lists = None if fallback is None else copied_by_row(fallback, "fallback", batch.rows)
    try:
        return (
            yield from _select(PageBatch, bandit, batch, candidates, exclude, units, top, timeout)
        )
    except NO_ANSWER:
        if lists is None:
            raise
        return PageBatch.fallback([arms[:top] for arms in lists])


def unit_column(units: Units | None, rows: int) -> list[str]:
    if units is None:
        return []
    column = columns.keys(units, "units")
    columns.check_rows(column, "units", rows)
    return column


def _select(
    result_type: type[Result],
    bandit: Handle,
    batch: ContextColumns,
    candidates: NamesByRow | None,
    exclude: NamesByRow | None,
    units: Units | None,
    top: int | None,
    timeout: scalars.Duration | None = None,
    probabilities: bool = False,
) -> Operation[Result]:
    unit_texts = unit_column(units, batch.rows)
    lists = {
        field: name_lists(names, field, batch.rows)
        for field, names in [("candidates", candidates), ("exclude", exclude)]
        if names is not None
    }

    def build(part: slice) -> api.SelectBatchRequest:
        request = api.SelectBatchRequest(bandit=bandit.name, units=unit_texts[part], top=top)
        request.probabilities = bool(probabilities)
        batch.write(request.contexts, part)
        for field, names in lists.items():
            names.write(getattr(request, field), part)
        return request

    listed = sum(names.names_in_rows for names in lists.values())
    size = rows_in_a_part(batch.rows, names=listed, decisions_in_a_row=top or 1)
    reply, segments = yield from decide_in_parts(
        bandit.session, build, api.SelectBatchResponse, batch.rows, size, timeout
    )
    return result_type(reply.decisions, segments)
