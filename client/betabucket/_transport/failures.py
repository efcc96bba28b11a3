"""What a failed attempt means."""

from dataclasses import dataclass
from typing import Any

from grpc import StatusCode

from betabucket import errors
from betabucket.v1 import types_pb2 as types

_ERRORS: dict[StatusCode, type[errors.BetabucketError]] = {
    StatusCode.INVALID_ARGUMENT: errors.InvalidRequestError,
    StatusCode.NOT_FOUND: errors.NotFoundError,
    StatusCode.ALREADY_EXISTS: errors.ConflictError,
    StatusCode.ABORTED: errors.ConflictError,
    StatusCode.FAILED_PRECONDITION: errors.ConflictError,
    StatusCode.UNAUTHENTICATED: errors.AuthError,
    StatusCode.PERMISSION_DENIED: errors.AuthError,
    StatusCode.RESOURCE_EXHAUSTED: errors.OverloadedError,
    StatusCode.UNAVAILABLE: errors.UnavailableError,
    StatusCode.DEADLINE_EXCEEDED: errors.UnavailableError,
    StatusCode.CANCELLED: errors.UnavailableError,
}

# gRPC tells these apart only in its text.
_TOO_LARGE = "larger than max"
_CONNECTION_CUT = ("Stream removed", "RST_STREAM")
_NEVER_SENT = ("failed to connect to all", "connections to all backends", "errors resolving")


@dataclass(frozen=True)
class Failure:
    error: errors.BetabucketError
    timed_out: bool
    may_have_run: bool
    """The server may have done what was asked, and the reply was lost."""


def read_failure(status: Any) -> Failure:
    """`status` is a `grpc.RpcError` of either client."""
    code, text = status.code(), status.details() or status.code().name
    trailers = {key: value for key, value in status.trailing_metadata() or ()}  # noqa: C416
    detail = types.ErrorDetail.FromString(trailers.get("betabucket-error-bin", b""))

    kind = _ERRORS.get(code, errors.ServerError)
    if kind is errors.OverloadedError and (detail.limit_exceeded or _TOO_LARGE in text):
        kind = errors.LimitExceededError
    elif kind is errors.ServerError and any(sign in text for sign in _CONNECTION_CUT):
        kind = errors.UnavailableError
    error = kind(text, field=detail.field, rows=detail.rows)
    if isinstance(error, errors.LimitExceededError):
        error.fitting_rows = detail.fitting_rows

    unanswered = kind in (errors.UnavailableError, errors.ServerError)
    may_have_run = unanswered and not text.startswith(_NEVER_SENT)
    return Failure(error, code is StatusCode.DEADLINE_EXCEEDED, may_have_run)
