"""How much values vary. A *spread* is the variance of a value over its mean squared.

A sample from a heavy tail usually lacks the rare large values, and then looks both cheaper and
steadier than it is. An arm that is judged by its own spread is given up for that bad luck. So a
spread is taken to be wide until many values say otherwise.
"""

import numpy as np

from betabucket_server.model.arrays.types import Floats
from betabucket_server.model.state.values.sums import spreads_of

SPREAD_MEMORY = 100  # how many values an expected spread is worth against a lower one that is seen
_WIDE, _WIDE_MEMORY = 3.0, 20  # what is expected at first, and after how many values half of it
_MOST_POOLED = 10.0  # One arm's outlier says little of another.

_WIDEST = 5  # times the usual spread
_LEAST_USUAL = 1.5
_TELLING = 20  # values, for an arm's spread to say what is usual


def expected_spreads(by_arm: Floats) -> Floats:
    """For each arm, that of all arms pooled, or more while it has few values."""
    spreads, freedom = spreads_of(by_arm)
    pooled = (np.minimum(spreads, _MOST_POOLED) * freedom).sum() / (freedom.sum() + 1)
    return np.asarray(np.maximum(pooled, _WIDE * _WIDE_MEMORY / (_WIDE_MEMORY + freedom)))


def widest_spread(by_arm: Floats) -> float:
    """Beyond it a tail is cut. The usual one is reached by half of the arms, and by two."""
    spreads, freedom = spreads_of(by_arm)
    known = np.sort(spreads[freedom >= _TELLING])
    usual = float(known[(len(known) - 1) // 2]) if len(known) > 1 else 0
    return _WIDEST * max(usual, _LEAST_USUAL)
