"""The posteriors that some rows drew from, kept so that their chances can be worked out."""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.types import NO_FLOATS, NO_INT32S, NO_INTS, Floats, Int32s, Ints
from betabucket_server.model.choosing.draws import BLOCK

KEPT_PER_STEP = 5000  # cells, where a row counts as 8 more: about half a millisecond of chances


class Contests(NamedTuple):
    """Row i of a step has the cells `bounds[i]:bounds[i + 1]`."""

    alphas: Floats
    betas: Floats
    arms: Int32s
    bounds: Ints


NO_CONTESTS = Contests(NO_FLOATS, NO_FLOATS, NO_INT32S, NO_INTS)


def room_for_step(arms: int) -> Contests:
    """A step ends with the block that takes it past its limit."""
    cells = KEPT_PER_STEP + BLOCK + arms
    bounds = np.zeros(KEPT_PER_STEP // 8 + BLOCK + 2, np.int64)
    return Contests(np.empty(cells), np.empty(cells), np.empty(cells, np.int32), bounds)
