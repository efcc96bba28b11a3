"""The one table from errors to gRPC status codes."""

import logging
from typing import NoReturn

import grpc

from betabucket.v1.types_pb2 import ErrorDetail
from betabucket_server.journal.contract import Corrupt, Deleted, Diverged, StoreUnavailable
from betabucket_server.model import errors
from betabucket_server.rpc.roles import Denied

log = logging.getLogger(__name__)

DETAIL_KEY = "betabucket-error-bin"
_LONGEST_TEXT = 1200  # bytes: the text travels percent-encoded, in a header of at most 8 KB


class Abandoned(Exception):
    """The caller has stopped waiting."""


CODES: dict[type[Exception], grpc.StatusCode] = {
    errors.Invalid: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.Mismatch: grpc.StatusCode.ALREADY_EXISTS,
    errors.Conflict: grpc.StatusCode.ABORTED,
    errors.WrongState: grpc.StatusCode.FAILED_PRECONDITION,
    errors.OverLimit: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Denied: grpc.StatusCode.PERMISSION_DENIED,
    Abandoned: grpc.StatusCode.DEADLINE_EXCEEDED,
    StoreUnavailable: grpc.StatusCode.UNAVAILABLE,
    # The retry finds the bandit reloaded, gone or made anew, whichever is true.
    Diverged: grpc.StatusCode.UNAVAILABLE,
    Deleted: grpc.StatusCode.UNAVAILABLE,
    Corrupt: grpc.StatusCode.DATA_LOSS,
}


def code_of(error: Exception) -> grpc.StatusCode:
    return next(
        (CODES[kind] for kind in type(error).__mro__ if kind in CODES), grpc.StatusCode.INTERNAL
    )


def refuse(call: grpc.ServicerContext, error: Exception) -> NoReturn:
    code, text = code_of(error), str(error)
    if code == grpc.StatusCode.INTERNAL:
        log.error("a call failed", exc_info=error)
        text = "the server failed; its log has the cause"
    if isinstance(error, errors.Refusal):
        detail = ErrorDetail(field=error.field, rows=error.rows)
        if isinstance(error, errors.OverLimit):
            detail.limit_exceeded, detail.fitting_rows = True, error.fitting_rows
        call.set_trailing_metadata(((DETAIL_KEY, detail.SerializeToString()),))
    call.abort(code, text.encode()[:_LONGEST_TEXT].decode(errors="ignore"))
