"""The loops of a rerank: over its lists, and to where the lifted arms belong in them."""

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import Floats, Ints


@kernel
def rows_that_repeat(codes: Ints, bounds: Ints, code_count: int) -> Ints:
    last_rows, repeats = np.full(code_count, -1), np.zeros(len(bounds) - 1, np.bool_)
    for row in range(len(repeats)):
        for item in range(bounds[row], bounds[row + 1]):
            repeats[row] |= last_rows[codes[item]] == row
            last_rows[codes[item]] = row
    return np.nonzero(repeats)[0]


@kernel
def mean_scores(scores: Floats, bounds: Ints) -> Floats:
    means = np.zeros(len(bounds) - 1)
    for row in range(len(means)):
        for item in range(bounds[row], bounds[row + 1]):
            means[row] += scores[item] / (bounds[row + 1] - bounds[row])
    return means


@kernel
def place(
    items: Ints,
    scores: Floats,
    bounds: Ints,
    protected: int,
    lengths: Ints,
    arms: Ints,
    lifts: Floats,
) -> Ints:
    """Return the position of each lifted arm, from 1.

    `items` are arm numbers. Row i has `lengths[i]` of the lifted `arms`, each of whose scores rises
    by its lift. An arm goes ahead of the first unprotected item that now scores less, and never
    behind one that it was ahead of.
    """
    positions = np.empty(len(arms), np.int64)
    new_scores, passed = np.empty(len(arms)), np.empty(len(arms), np.int64)
    stays = np.ones(len(items), np.bool_)
    first = 0
    for row in range(len(lengths)):
        start, stop = bounds[row] + protected, first + lengths[row]
        for i in range(first, stop):
            item = start
            while items[item] != arms[i]:
                item += 1
            new_scores[i], passed[i], stays[item] = scores[item] + lifts[i], item, False
        for i in range(first, stop):
            ahead = 0
            for item in range(start, passed[i]):
                if stays[item] and scores[item] < new_scores[i]:
                    break
                ahead += stays[item]
            passed[i] = ahead
        for i in range(first, stop):
            rank = 0
            for other in range(first, stop):
                rank += (passed[other], -new_scores[other], other) < (passed[i], -new_scores[i], i)
            positions[i] = protected + passed[i] + rank + 1
        first = stop
    return positions
