"""What a bandit believes and has found, and where it puts a context."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

import numpy as np

from betabucket._operations.handle import Handle
from betabucket._operations.parts import send_in_parts
from betabucket._operations.records import read
from betabucket._operations.updating import time_of
from betabucket._transport.calls import Caller
from betabucket._transport.steps import Operation
from betabucket._wire import scalars
from betabucket._wire.contexts import Context, context_columns
from betabucket.analysis import Analysis
from betabucket.buckets import Bucket
from betabucket.posteriors import Posteriors
from betabucket.v1 import analysis_service_pb2 as analysis_api
from betabucket.v1 import bandit_service_pb2 as api

# A timeout made for rendering a page is too short for millions of cells.
_LEAST_TIMEOUT = 120.0
_CELLS_IN_A_PAGE = 5000


def posteriors(bandit: Handle, /, context: Context = None) -> Operation[Posteriors]:
    """Every arm of a context's bucket or, with no context, every cell that has data.

    A hashed bandit's context is the number of a bucket, or has every feature, None if missing.
    """
    request = api.ListPosteriorsRequest(bandit=bandit.name)
    if context is not None:
        context_columns([context], bandit.buckets, by_number=True).write(request.context)
    return Posteriors((yield from bandit.session.all_pages(request, api.ListPosteriorsResponse)))


def posteriors_in_parts(
    bandit: Handle, /, contexts: Sequence[Context], arms: int
) -> Operation[list[tuple[int, Posteriors]]]:
    """Each part is of so many contexts, with the same arms for each: about `arms` of them."""
    columns = context_columns(contexts, bandit.buckets)

    def build(part: slice) -> api.ListPosteriorsRequest:
        request = api.ListPosteriorsRequest(bandit=bandit.name)
        columns.write(request.context, part)
        return request

    send = partial(bandit.session.all_pages, reply_type=api.ListPosteriorsResponse)
    size = max(_CELLS_IN_A_PAGE // max(arms, 1), 1)
    parts = yield from send_in_parts(build, send, len(contexts), size=size)
    return [(request.context.rows, Posteriors(reply)) for request, reply in parts]


def analysis(
    bandit: Handle,
    /,
    context: Context = None,
    *,
    since: scalars.Moment | timedelta | None = None,
    until: scalars.Moment | timedelta | None = None,
    busiest: int | None = None,
    extended: bool = False,
    timeout: scalars.Duration | None = None,
) -> Operation[Analysis]:
    """Which arm wins in each bucket, how sure that is, whether exploring paid, and what is broken.

    With a context, or a hash bucket's number, `buckets` and `cells` are that bucket's alone. With
    `busiest`, they are those of so many buckets, cut to the likeliest 60,000 cells or so, which is
    quicker for a large bandit. Each call may take two minutes, unless `timeout` says otherwise.
    A hashed bandit's context must have every feature, None if missing.
    With `extended`, `other_buckets` has a few figures of each bucket that is not in `buckets`.

    With `Features`, a bucket is a common value, and a context may give any of the features: the
    answer is averaged over the traffic that has those values.

    With `since` or `until`, each a time or a timedelta ago, the figures are of that time alone.
    `time_range` says what was covered.
    """
    session = bandit.session
    allowed = max(session.timeout, _LEAST_TIMEOUT) if timeout is None else session.allowed(timeout)
    patient = Caller(session.replicas, allowed)
    request = analysis_api.AnalyzeRequest(bandit=bandit.name, extended=bool(extended))
    for field, time in (("since", since), ("until", until)):
        if time is not None:
            setattr(request, field, _time_or_ago(time, field))
    if busiest is not None:
        request.busiest = scalars.whole(busiest, "busiest")
        if not request.busiest:
            raise scalars.refusal("busiest", "ask for at least one bucket")
    if context is not None:
        context_columns([context], bandit.buckets, by_number=True).write(request.context)
    reply = yield from patient.call(request, analysis_api.AnalyzeResponse)
    # With Features or a range of time, there are no cells but those that were judged.
    has_more = not (reply.complete or reply.features or reply.HasField("time_range"))
    if has_more and busiest is None and context is None:
        listing = analysis_api.ListCellFiguresRequest(bandit=bandit.name)
        whole = yield from patient.all_pages(listing, analysis_api.ListCellFiguresResponse)
        reply.cells.CopyFrom(whole.cells)
    return read(Analysis, reply)


def _time_or_ago(value: object, field: str) -> float:
    if not isinstance(value, timedelta | np.timedelta64):
        return time_of(value, field)
    if not (ago := scalars.seconds(value, field)) > 0:
        raise scalars.unfit(field, value, "a time ago; give a timedelta above 0")
    return -ago


def bucket_of(bandit: Handle, /, context: Context) -> Operation[Bucket]:
    """Ask the server which bucket a context falls in. Nothing is stored."""
    request = api.FindBucketsRequest(bandit=bandit.name)
    context_columns([context], bandit.buckets).write(request.contexts)
    reply = yield from bandit.session.call(request, api.FindBucketsResponse)
    return reply.segments[0] if reply.segments else reply.hash_buckets[0]
