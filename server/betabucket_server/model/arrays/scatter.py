"""Adds amounts at places that may repeat."""

import numpy as np

from betabucket_server.model.arrays.types import Floats, Ints


def add_at(sums: Floats, places: Ints, amounts: Floats) -> None:
    """As `np.add.at`, which is 20 times slower with the copy of a dtype that kernels can give."""
    np.add.at(sums.view(np.float64), places, amounts.astype(np.float64))
