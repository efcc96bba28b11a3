"""Fetches an analysis."""

import functools
import time
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from betabucket._operations.handle import Handle
from betabucket._transport.steps import Operation
from betabucket._wire import scalars
from betabucket._wire.contexts import Context, context_columns
from betabucket.analysis import Analysis, BucketStatus, Cell, CellRows
from betabucket.buckets import Bucket
from betabucket.settings import BanditInfo, enum_words, read_info
from betabucket.v1 import analysis_service_pb2 as api

# A timeout made for rendering a page is too short for millions of cells.
_LEAST_TIMEOUT = 120.0
_STATUSES = enum_words(api.BucketStatus.DESCRIPTOR)


def analysis(
    bandit: Handle,
    /,
    context: Context = None,
    *,
    busiest: int | None = None,
    timeout: scalars.Duration | None = None,
) -> Operation[Analysis]:
    """Which arm wins in each bucket, how sure that is, whether exploring paid, and what is broken.

    With a context, or a hash bucket's number, `buckets` and `cells` are that bucket's alone. With
    `busiest`, they are those of so many buckets, cut to the likeliest 60,000 cells or so, which is
    quicker for a large bandit. Each call may take two minutes, unless `timeout` says otherwise.
    """
    session = bandit.session
    allowed = max(session.timeout, _LEAST_TIMEOUT) if timeout is None else session.allowed(timeout)
    request = api.AnalyzeRequest(bandit=bandit.name)
    if busiest is not None:
        request.busiest = scalars.whole(busiest, "busiest")
        if not request.busiest:
            raise scalars.refusal("busiest", "ask for at least one bucket")
    if context is not None:
        context_columns([context], bandit.buckets, by_number=True).write(request.context)
    reply = yield from session.call(
        request, api.AnalyzeResponse, deadline=time.monotonic() + allowed
    )

    if not reply.complete and busiest is None and context is None:
        reply.ClearField("cells")
        paging = api.ListCellFiguresRequest(bandit=bandit.name)
        while True:
            deadline = time.monotonic() + allowed
            page = yield from session.call(paging, api.ListCellFiguresResponse, deadline=deadline)
            reply.cells.MergeFrom(page.cells)
            if not page.next_page_token:
                break
            paging.page_token = page.next_page_token
    result: Analysis = _converter(Analysis)(reply)
    return result


def _read_cells(cells: api.CellFigures) -> CellRows:
    buckets = np.array([*cells.segments, *cells.hash_buckets], object)
    columns: dict[str, Any] = {
        "bucket": np.repeat(buckets, np.array(cells.lengths, np.int64)),
        "arm": np.array(cells.arms[:], object),
    }
    for name, kind in get_type_hints(Cell).items():
        if hasattr(cells, name):
            column = np.array(getattr(cells, name), np.float64)
            columns[name] = np.rint(column).astype(np.int64) if kind is int else column
    columns["rate"] = columns["alpha"] / (columns["alpha"] + columns["beta"])
    return CellRows(columns)


def _read_status(status: int) -> BucketStatus:
    """A status that only a newer server knows is read as the one that claims the least."""
    return BucketStatus(_STATUSES.get(status, BucketStatus.LEARNING))


_SPECIAL: dict[Any, Callable[[Any], Any]] = {
    BanditInfo: read_info,
    BucketStatus: _read_status,
    CellRows: _read_cells,
    int: round,
}


@functools.cache
def _converter(kind: Any) -> Callable[[Any], Any]:
    """Makes a value of `kind` from the wire, where a dataclass's fields have the same names."""
    if kind in _SPECIAL:
        return _SPECIAL[kind]
    if get_origin(kind) is list:
        convert = _converter(get_args(kind)[0])
        return lambda values: [convert(value) for value in values]
    if not is_dataclass(kind):
        return lambda value: value
    make: Any = kind
    getters = [_getter(name, hint) for name, hint in get_type_hints(kind).items()]
    return lambda message: make(*[get(message) for get in getters])


def _getter(name: str, kind: Any) -> Callable[[Any], Any]:
    if kind == Bucket:
        return lambda message: getattr(message, message.WhichOneof(name))
    if type(None) in get_args(kind):
        convert = _converter(get_args(kind)[0])
        return lambda message: convert(getattr(message, name)) if message.HasField(name) else None
    convert = _converter(kind)
    return lambda message: convert(getattr(message, name))
