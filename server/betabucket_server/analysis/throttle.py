"""How an analysis stays out of the way of selects, shares memory, and stops with its call."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cache
from typing import TypeVar

import numpy as np

from betabucket_server.model.arrays.types import Ints
from betabucket_server.service.checkpoints import checkpoint
from betabucket_server.service.views.view import CELLS_PER_STEP, BanditView

Result = TypeVar("Result")

_NICENESS = 10
_ONE_CALL = 0.0005

MEMORY_BUDGET = 512 * 2**20
# An analysis is reckoned to need this much for its reply, and this many times its bandit's state.
_REPLY_BYTES, _TIMES_THE_STATE = 64 * 2**20, 3
_claims: dict[object, int] = {}  # the bytes of each analysis, running or waiting, in order
_claims_changed = threading.Condition()


@contextmanager
def memory_for(state_bytes: int) -> Iterator[None]:
    """Wait until an analysis fits in the budget beside all earlier ones, or there are none."""
    claim = object()

    def fits() -> bool:
        earlier = list(_claims.values())[: list(_claims).index(claim)]
        return not earlier or sum(earlier) + _claims[claim] <= MEMORY_BUDGET

    try:
        with _claims_changed:
            _claims[claim] = _REPLY_BYTES + _TIMES_THE_STATE * state_bytes
            while not _claims_changed.wait_for(fits, timeout=0.1):
                checkpoint()
        yield
    finally:
        with _claims_changed:
            del _claims[claim]
            _claims_changed.notify_all()


def _lower_priority() -> None:
    if sys.platform == "linux":  # Elsewhere this would lower the whole process.
        with suppress(OSError):
            os.nice(_NICENESS)


@cache
def _background(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked one inherits no thread."""
    return ThreadPoolExecutor(1, thread_name_prefix="analysis", initializer=_lower_priority)


def in_background(work: Callable[..., Result], *arguments: object) -> Result:
    """Run arithmetic on the one low-priority thread that all analyses share.

    It must hold the GIL only for moments and take no lock, or selects would wait on a thread that
    is not running.
    """
    return _background(os.getpid()).submit(copy_context().run, work, *arguments).result()


def give_way(seconds: float = _ONE_CALL) -> None:
    """Hand the GIL and the core to any call that wants them. It would otherwise wait 4 ms."""
    time.sleep(seconds)
    checkpoint()


def paced(items: Iterable[Result], between_rests: int) -> Iterator[Result]:
    for count, item in enumerate(items, 1):
        yield item
        if count % between_rests == 0:
            give_way()


def steps(costs: Ints, size: int = CELLS_PER_STEP, rest: float = _ONE_CALL) -> Iterator[slice]:
    """Split items into slices that cost about `size`."""
    ends, start = np.cumsum(costs + 4), 0
    while start < len(ends):
        stop = int(np.searchsorted(ends, (ends[start - 1] if start else 0) + size)) + 1
        yield slice(start, min(stop, len(ends)))
        start = stop
        give_way(rest)


def stored_cells(view: BanditView, keys: Ints) -> Ints:
    """How many cells each key has, which is what reading it costs."""
    lengths = np.zeros(len(keys), np.int64)
    for step in steps(lengths):
        lengths[step] = view.lengths(keys[step])
    return lengths
