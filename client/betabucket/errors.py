"""One error class for each thing that a caller would do about it."""

from collections.abc import Iterable


class BetabucketError(Exception):
    """The base of every error that the client raises.

    `field` names the argument at fault, if it is one argument. `rows` lists the offending rows of
    a batch, from 0: the first 1,000 of them at most, or all that a `record` left out.
    """

    def __init__(self, message: str, *, field: str = "", rows: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.field = field
        self.rows = list(rows)


class InvalidRequestError(BetabucketError, ValueError):
    """The request is wrong, and nothing was stored. Fix it."""


class NotFoundError(BetabucketError):
    """There is no such bandit. Create it."""


class ConflictError(BetabucketError):
    """The request contradicts what the server holds. Look at that, and decide again."""


class LimitExceededError(BetabucketError):
    """A stated limit was passed, and the same request would fail again."""

    fitting_rows = 0
    """For a batch that asks too much of one call, a number of rows that would fit."""


class AuthError(BetabucketError):
    """The token is missing or unknown, or its role does not allow the call."""


class UnavailableError(BetabucketError):
    """No answer came before the deadline. A write may or may not have been stored: repeat it."""


class OverloadedError(UnavailableError):
    """The server shed the call until the deadline. Send less, or add a replica."""


class ServerError(BetabucketError):
    """The server failed, or lacks the call. Read its log."""


class BufferFullError(BetabucketError):
    """An update buffer is at its capacity, and did not take the update."""


class UsageError(BetabucketError, RuntimeError):
    """The client cannot work here: it is closed, or came through a fork or from another loop."""
