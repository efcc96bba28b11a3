"""Decisions that never happened."""

from collections.abc import Iterable
from functools import partial

from betabucket._operations.handle import Handle
from betabucket._operations.parts import send_in_parts
from betabucket._transport.steps import Operation
from betabucket._wire import columns
from betabucket.updates import UpdateBatch
from betabucket.v1 import bandit_service_pb2 as api


def retract(bandit: Handle, /, ids: Iterable[str | None]) -> Operation[UpdateBatch]:
    """Undo decisions within their horizon: a bot's, a test's, or those of a page never shown.

    Exposure and outcome both go, and later updates are `UNKNOWN`. A repeat is `DUPLICATE`.
    For a whole page, give its `ids` and its `page_id`.
    """
    column = columns.texts(ids, "ids")

    def build(part: slice) -> api.RetractRequest:
        return api.RetractRequest(bandit=bandit.name, ids=column[part])

    send = partial(bandit.session.call, reply_type=api.RetractResponse)
    parts = yield from send_in_parts(build, send, len(column))
    return UpdateBatch([status for _, reply in parts for status in reply.statuses[:]])
