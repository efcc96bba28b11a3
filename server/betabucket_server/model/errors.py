"""The ways in which a request is refused. A refusal changes nothing."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from betabucket_server.model.arrays.types import Flags

LISTED_ROWS = 1000
ECHOED_CHARACTERS = 60


class Refusal(Exception):
    def __init__(self, field: str, text: str, rows: Iterable[int] = ()) -> None:
        self.field = field
        self.rows = [int(row) for row in islice(rows, LISTED_ROWS)]
        place = f"{field}[{self.rows[0]}]" if self.rows else field
        super().__init__(f"{place}: {text}")


class Invalid(Refusal):
    """The request is malformed."""


class UnknownName(Invalid):
    """It names an arm or feature not known here. Another replica may have just added it."""


class NotFound(Refusal):
    """There is no such bandit."""


class Mismatch(Refusal):
    """The bandit exists with another definition."""


class Conflict(Refusal):
    """Someone else got there first."""


class WrongState(Refusal):
    """The arm cannot do that in the state that it is in."""


class OverLimit(Refusal):
    """A stated limit would be passed."""

    def __init__(
        self, field: str, text: str, fitting_rows: int = 0, rows: Iterable[int] = ()
    ) -> None:
        super().__init__(field, text, rows)
        self.fitting_rows = fitting_rows


class Unreadable(Exception):
    """Stored bytes are sound, but say something that this release does not understand."""


def quoted(text: str) -> str:
    """Echo a caller's text, cut short: a status message travels in a header."""
    return repr(text[:ECHOED_CHARACTERS]) + ("…" if len(text) > ECHOED_CHARACTERS else "")


def require(field: str, valid: Flags, text: str) -> None:
    """Refuse the rows that are not valid."""
    if not valid.all():
        raise Invalid(field, text, np.flatnonzero(~valid))


def require_length(field: str, length: int, rows: int) -> None:
    if length != rows:
        raise Invalid(field, f"has {length} values for {rows} rows; give one for each row")
