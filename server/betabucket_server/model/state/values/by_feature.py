"""Values under `Features`, where there are no buckets.

Each feature's values fall into a fixed number of *classes*: names by their hash, and numbers by
half powers of two. Sums are kept for each class and arm. The classes of the one feature that says
most of what a reward is worth then stand in for buckets.
"""

import numpy as np

from betabucket_server.model.arrays.types import Codes, Ints
from betabucket_server.model.priors.features.codes import Layout
from betabucket_server.model.state.values.sums import (
    REWARDS,
    WEIGHED,
    ValueSums,
    means_of,
    spreads_of,
)

FEATURE_KEY = 3 * 2**32  # plus CLASSES × the feature's slot, plus the class
CLASSES = 256
_FINE_BITS = 20  # of a number's code: those below the first of its mantissa
_LEAST_SPREAD, _LEAST_RATIO = 0.1, 0.05
_CHANCE = 8.0  # the score that a feature which says nothing seldom reaches


def class_keys(layout: Layout, codes: Codes) -> Ints:
    """Return [rows, features]."""
    shifts = _FINE_BITS * np.array(layout.numeric)
    classes = (codes[:, : len(layout.slots)].astype(np.int64) >> shifts) % CLASSES
    return np.asarray(FEATURE_KEY + CLASSES * np.array(layout.slots) + classes)


def keys_of_slot(slot: int) -> Ints:
    return FEATURE_KEY + CLASSES * slot + np.arange(CLASSES)


def telling_slot(sums: ValueSums, layout: Layout, arms: int, age: float) -> int | None:
    """The feature whose classes' means are furthest from their arms', if that is beyond chance.

    A score is the gamma deviance Σ 2n·(r − 1 − ln r) / spread of those ratios r, less 2 for each
    further mean that it takes: Akaike's rule.
    """
    by_arm = sums.by_arm(arms, age)[WEIGHED]
    means, spreads = means_of(by_arm, 0.0), np.maximum(spreads_of(by_arm)[0], _LEAST_SPREAD)
    best, telling = _CHANCE, None
    for slot in layout.slots:
        piece = sums.grid.copy_rows(sums.grid.rows_of(keys_of_slot(slot)))
        paid = means[piece.columns] > 0
        columns = piece.columns[paid].astype(np.int64)
        cells = sums.read(piece.cell_keys()[paid], columns, age)[WEIGHED]
        ratios = np.maximum(means_of(cells, 0.0) / means[columns], _LEAST_RATIO)
        deviance = 2 * cells[REWARDS] * (ratios - 1 - np.log(ratios)) / spreads[columns]
        further = np.minimum(cells[REWARDS], 1).sum() - np.minimum(by_arm[REWARDS], 1).sum()
        if (score := deviance.sum() - 2 * max(further, 0)) > best:
            best, telling = score, slot
    return telling
