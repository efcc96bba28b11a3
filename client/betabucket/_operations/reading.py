"""What a bandit believes, and where it puts a context."""

from betabucket._operations.handle import Handle
from betabucket._transport.steps import Operation
from betabucket._wire.contexts import Context, context_columns
from betabucket.buckets import Bucket
from betabucket.posteriors import Posteriors
from betabucket.v1 import bandit_service_pb2 as api


def posteriors(bandit: Handle, /, context: Context = None) -> Operation[Posteriors]:
    """Every arm of a context's bucket or, with no context, every cell that has data.

    A hashed bandit's context may be the number of a bucket.
    """
    request = api.ListPosteriorsRequest(bandit=bandit.name)
    if context is not None:
        context_columns([context], bandit.buckets, by_number=True).write(request.context)
    return Posteriors((yield from bandit.session.all_pages(request, api.ListPosteriorsResponse)))


def bucket_of(bandit: Handle, /, context: Context) -> Operation[Bucket]:
    """Ask the server which bucket a context falls in. Nothing is stored."""
    request = api.FindBucketsRequest(bandit=bandit.name)
    context_columns([context], bandit.buckets).write(request.contexts)
    reply = yield from bandit.session.call(request, api.FindBucketsResponse)
    return reply.segments[0] if reply.segments else reply.hash_buckets[0]
