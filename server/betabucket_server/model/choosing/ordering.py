"""Puts draws in order from the highest down, but only as far as anyone looks."""

import numpy as np

from betabucket_server.model.arrays.compiler import vector_kernel
from betabucket_server.model.arrays.types import Int32s, Ints
from betabucket_server.model.choosing.draws import LOWEST_RANK, SPARE

SCANS = 12  # A scan is so quick that a heap pays only after this many.
SCANNED = SPARE + 1  # the most ranks in one scan
NO_CEILING = 2**63 - 1


@vector_kernel
def highest_up_to(ceiling: int, ranks: Ints) -> int:
    """Scan once. The rank has its place in its spare bits, so a plain maximum finds both."""
    found = LOWEST_RANK
    for i in range(len(ranks)):
        rank = ranks[i] & ~SPARE | i
        found = max(found, rank if rank <= ceiling else LOWEST_RANK)
    return found


@vector_kernel
def _place_of_highest(ranks: Ints) -> int:
    top, place = LOWEST_RANK, 0
    for first in range(0, len(ranks), SCANNED):
        found = highest_up_to(NO_CEILING, ranks[first : first + SCANNED])
        if found >= top:
            top, place = found, first + (found & SPARE)
    return place


@vector_kernel
def move_highest_last(ranks: Ints, arms: Int32s, count: int) -> None:
    """Among the first `count`. Call it with each count in turn, from `len(ranks)` down."""
    moved = len(ranks) - count
    if moved < SCANS:
        _swap(ranks, arms, _place_of_highest(ranks[:count]), count - 1)
        return
    if moved == SCANS:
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
