"""When a row happened."""

import math
import time

from betabucket_cli.configuration.times import parse_time
from betabucket_cli.tables.table import Table
from betabucket_cli.wording import quoted
from betabucket_server.model.limits import CLOCK_SKEW, EARLIEST_TIME, LATEST_TIME

_HOUR = 3600


class TimeReader:
    def __init__(self, table: Table, column: int) -> None:
        self._table, self._column, self._now = table, column, time.time()

    def hour(self, text: str) -> int:
        """Return the hour's start."""
        return math.floor(self(text) / _HOUR) * _HOUR

    def __call__(self, text: str) -> float:
        """Return seconds since the epoch."""
        if not text.strip():
            problem = "the time is missing; fill it in, or import such rows apart, with no --time"
        elif (seconds := parse_time(text)) is None:
            wanted = "2025-01-31, 2025-01-31T14:30:00Z or seconds since 1970"
            problem = f"{quoted(text)} is not a time such as {wanted}"
        elif seconds >= LATEST_TIME:
            problem = f"{quoted(text)} looks like milliseconds or less; give seconds since 1970"
        elif seconds > self._now + CLOCK_SKEW:
            problem = f"{quoted(text)} is in the future; a time with no zone is read as UTC"
        elif seconds < EARLIEST_TIME:
            problem = f"{quoted(text)} is before 1990; give a date, or seconds since 1970"
        else:
            return seconds
        raise self._table.error(problem, self._column)
