"""How an analysis stays out of the way of selects."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import numpy as np

from betabucket_server.model.arrays import Ints

Result = TypeVar("Result")

CELLS_PER_STEP = 8192  # as many as are read under the bandit's lock at once
_NICENESS = 10


def _lower_priority() -> None:
    if sys.platform == "linux":  # Elsewhere this would lower the whole process.
        with suppress(OSError):
            os.nice(_NICENESS)


_background = ThreadPoolExecutor(1, thread_name_prefix="analysis", initializer=_lower_priority)


def in_background(work: Callable[..., Result], *arguments: object) -> Result:
    """Run arithmetic on the one low-priority thread that all analyses share.

    It must release the GIL and take no lock, or selects would wait on a thread that is not running.
    """
    return _background.submit(work, *arguments).result()


def give_way() -> None:
    """Hand the GIL to any call that wants it. Python itself would make it wait 5 ms."""
    time.sleep(0)


def slices(items: Sequence[Result], size: int) -> Iterator[Sequence[Result]]:
    for start in range(0, len(items), size):
        yield items[start : start + size]
        give_way()


def steps(costs: Ints) -> Iterator[slice]:
    """Split items into runs that cost about `CELLS_PER_STEP`."""
    ends, start = np.cumsum(costs + 4), 0
    while start < len(ends):
        stop = int(np.searchsorted(ends, (ends[start - 1] if start else 0) + CELLS_PER_STEP)) + 1
        yield slice(start, min(stop, len(ends)))
        start = stop
        give_way()
