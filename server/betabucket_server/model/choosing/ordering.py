"""Puts draws in order from the highest down, but only as far as anyone looks."""

import numpy as np

from betabucket_server.model.arrays.compiler import vector_kernel
from betabucket_server.model.arrays.types import Int32s, Ints
from betabucket_server.model.choosing.draws import LOWEST_RANK, SPARE

_SCANS = 12  # A scan is so quick that a heap pays only after this many.


@vector_kernel
def highest(ranks: Ints, start: int, stop: int) -> int:
    """A rank's spare bits carry its place, so that a plain maximum finds it, with no branch."""
    top, place = LOWEST_RANK, start
    for first in range(start, stop, SPARE + 1):
        part = LOWEST_RANK
        for i in range(min(SPARE + 1, stop - first)):
            part = max(part, ranks[np.uint64(first + i)] & ~SPARE | i)
        if part >= top:
            top, place = part, first + (part & SPARE)
    return place


@vector_kernel
def move_highest_last(ranks: Ints, arms: Int32s, count: int) -> None:
    """Among the first `count`. Call it with each count in turn, from `len(ranks)` down."""
    moved = len(ranks) - count
    if moved < _SCANS:
        _swap(ranks, arms, highest(ranks, 0, count), count - 1)
        return
    if moved == _SCANS:
        for parent in range(count // 2 - 1, -1, -1):
            _sink(ranks, arms, parent, count)
    _swap(ranks, arms, 0, count - 1)
    _sink(ranks, arms, 0, count - 1)


@vector_kernel
def _sink(ranks: Ints, arms: Int32s, parent: int, count: int) -> None:
    while 2 * parent + 1 < count:
        child = 2 * parent + 1
        child += ranks[np.uint64(min(child + 1, count - 1))] > ranks[np.uint64(child)]
        if ranks[np.uint64(parent)] >= ranks[np.uint64(child)]:
            return
        _swap(ranks, arms, parent, child)
        parent = child


@vector_kernel
def _swap(ranks: Ints, arms: Int32s, first: int, second: int) -> None:
    i, j = np.uint64(first), np.uint64(second)
    ranks[i], ranks[j] = ranks[j], ranks[i]
    arms[i], arms[j] = arms[j], arms[i]
