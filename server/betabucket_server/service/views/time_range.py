"""The range of time that an analysis asks for, and the one that the history's bins can give."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.arrays.types import Ints
from betabucket_server.model.errors import Invalid
from betabucket_server.model.state.timeline.bins import Ladder


class TimeRange(NamedTuple):
    """From `since` up to, but not including, `until`."""

    since: float
    until: float

    @classmethod
    def asked(cls, since: float | None, until: float | None, now: float) -> "TimeRange":
        """A negative time is so many seconds ago."""
        start = 0.0 if since is None else _absolute("since", since, now)
        end = limits.LATEST_TIME if until is None else _absolute("until", until, now)
        if start > now + limits.CLOCK_SKEW:
            raise Invalid("since", f"{in_words(start)} is in the future")
        if start >= end:
            raise Invalid("until", f"{in_words(end)} is not after since, {in_words(start)}")
        return cls(start, end)

    def widened(self, ladder: Ladder, filled: Ints) -> "TimeRange":
        """Move each end outwards, if it falls inside a bin that has one of the `filled` times."""
        starts, (since, until) = ladder.starts(filled), self
        first, last = bin_of(ladder, since), bin_of(ladder, until)
        cut = last.since < until and last.since in starts
        return TimeRange(
            first.since if first.since in starts else since, last.until if cut else until
        )

    def known(self, ladder: Ladder, whole_since: int) -> "TimeRange":
        """Leave out the bins that have outcomes from before the history was kept in full."""
        edge = bin_of(ladder, whole_since)
        first = edge.until if edge.since < whole_since else whole_since
        if self.until <= first:
            text = f"this bandit has counts by time only from {in_words(first)}, after its upgrade"
            raise Invalid("until", text)
        return TimeRange(max(self.since, first), self.until)


def bin_of(ladder: Ladder, time: float) -> TimeRange:
    times = np.array([time], np.int64)
    start = ladder.starts(times).item()
    return TimeRange(start, start + ladder.widths(times).item())


def _absolute(field: str, time: float, now: float) -> float:
    if not time < limits.LATEST_TIME:
        raise Invalid(field, "give seconds, not milliseconds, since the Unix epoch")
    return max(now + time, 0.0) if time < 0 else time


def in_words(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"
