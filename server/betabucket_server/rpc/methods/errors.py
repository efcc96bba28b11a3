"""The table of errors: the status that a caller gets for each exception."""

import logging

from betabucket.v1.types_pb2 import ErrorDetail
from betabucket_server.journal.contract import (
    Corrupt,
    Deleted,
    Diverged,
    OlderServers,
    StoreUnavailable,
    TooNew,
)
from betabucket_server.model import errors

log = logging.getLogger(__name__)

# A field may end in a name that the caller gave, and a refusal travels in a header of 8 KB.
_FIELD_CHARACTERS = 300


class Failure(Exception):
    """What a caller is told. The code has its name in gRPC, which Connect writes in lower case."""

    def __init__(self, code: str, text: str, detail: ErrorDetail | None = None) -> None:
        super().__init__(text)
        self.code, self.text, self.detail = code, text, detail


CODES: dict[type[Exception], str] = {
    errors.Invalid: "INVALID_ARGUMENT",
    errors.NotFound: "NOT_FOUND",
    errors.Mismatch: "ALREADY_EXISTS",
    errors.Conflict: "ABORTED",
    errors.WrongState: "FAILED_PRECONDITION",
    errors.OverLimit: "RESOURCE_EXHAUSTED",
    StoreUnavailable: "UNAVAILABLE",
    # The retry finds the bandit reloaded, gone or made anew, whichever is true.
    Diverged: "UNAVAILABLE",
    Deleted: "UNAVAILABLE",
    TooNew: "UNAVAILABLE",  # A replica of a later release can answer.
    OlderServers: "FAILED_PRECONDITION",
    Corrupt: "DATA_LOSS",
}
# Every status that a call is counted under: those above, and those of the gate.
ALL_CODES = frozenset(CODES.values()).union(
    ["OK", "CANCELLED", "DEADLINE_EXCEEDED", "INTERNAL", "PERMISSION_DENIED", "UNAUTHENTICATED"]
)


def failure_for(error: Exception) -> Failure:
    """An error that is not in the table is a bug, and its text goes only to the log."""
    if isinstance(error, Failure):
        return error
    code = next((CODES[kind] for kind in type(error).__mro__ if kind in CODES), None)
    if code is None:
        log.error("a call failed", exc_info=error)
        return Failure("INTERNAL", "the server failed; its log has the cause")
    if not isinstance(error, errors.Refusal):
        return Failure(code, str(error))
    detail = ErrorDetail(field=error.field[:_FIELD_CHARACTERS], rows=error.rows)
    if isinstance(error, errors.OverLimit):
        detail.limit_exceeded, detail.fitting_rows = True, error.fitting_rows
    return Failure(code, detail.field + str(error).removeprefix(error.field), detail)
