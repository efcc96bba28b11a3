"""Exponential decay, with time counted in half-lives."""

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Floats


@inlined
def weight_at(now: float, then: float) -> float:
    """What one unit from `then` weighs `now`: 2^(then − now)."""
    return 1.0 if now == then else float(np.exp2(then - now))


@kernel
def weights_at(now: float, thens: Floats) -> Floats:
    weights = np.empty(len(thens))
    for i, then in enumerate(thens):
        weights[i] = weight_at(now, then)
    return weights
