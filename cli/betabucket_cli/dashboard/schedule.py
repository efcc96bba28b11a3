"""Which analysis is due. However many are watched, they take a bounded share of the time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

INTERVAL = 2.0  # the least rest between two readings of one thing, in seconds
# The server analyses for at most 1 / (1 + 12) = 7.7% of the time. So selects lose less than that,
# even if an analysis were to stop them outright.
REST_PER_SECOND_SPENT = 12


class Subject(NamedTuple):
    """A bandit's page, over all time or the `last` of it. If `brief`, its row in the list."""

    bandit: str
    last: timedelta | None = None
    brief: bool = False


@dataclass(frozen=True)
class Reading:
    """The latest figures of a subject, and the latest attempt at them, which may have failed."""

    figures: Any = None
    read_at: float | None = None
    error: str | None = None
    tried_at: float = -math.inf
    cost: float = 0.0


def shares(pages: Iterable[Subject], rows: Iterable[Subject]) -> dict[Subject, float]:
    """Each subject's part of the time: equal for each page, with the list as one page.

    So a large bandit, which waits long for its turn, does not make the small ones wait as long.
    """
    views = [[page] for page in pages]
    if listed := list(rows):
        views.append(listed)
    return {subject: 1 / (len(views) * len(view)) for view in views for subject in view}


def due_at(reading: Reading, share: float) -> float:
    return reading.tried_at + max(INTERVAL, REST_PER_SECOND_SPENT * reading.cost / share)
