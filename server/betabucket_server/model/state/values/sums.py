"""Sums of values by cell, from which the mean value of a reward and its error follow.

A decision with the reward r and the total v adds the *amounts* r, v, r², r·v and v². A cell keeps
them twice: for its lifetime, and weighed as of its own AGE, by w for the first two and w² for the
rest. All are linear, so a total is taken back by adding its amounts with a minus sign.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.decay import weights_at
from betabucket_server.model.arrays.grid import Grid
from betabucket_server.model.arrays.scatter import add_at
from betabucket_server.model.arrays.types import Flags, Floats, Ints
from betabucket_server.model.pausing import give_way
from betabucket_server.model.state.counts.cells import keys_of

AMOUNTS = 5
REWARDS, VALUES, REWARD_SQUARES, PRODUCTS, VALUE_SQUARES = range(AMOUNTS)
WEIGHED, LIFETIME, AGE = slice(AMOUNTS), slice(AMOUNTS, 2 * AMOUNTS), 2 * AMOUNTS
PLANES = AGE + 1

POOLED = 2**33  # Keys are those of cells and tallies, and this one, for all buckets as one.
NO_REWARD = 1e-9  # Less is rounding, or has decayed away.
_PRECISION = 1e-14  # A sum under this share of one of its terms is mostly rounding.


def amounts_of(rewards: Floats, totals: Floats) -> Floats:
    return np.array([rewards, totals, rewards * rewards, rewards * totals, totals * totals])


def weighed(amounts: Floats, weights: Floats) -> Floats:
    return np.concatenate(
        [amounts[:REWARD_SQUARES] * weights, amounts[REWARD_SQUARES:] * weights**2]
    )


def means_of(sums: Floats, otherwise: float) -> Floats:
    known = sums[REWARDS] >= NO_REWARD
    return np.where(known, sums[VALUES] / np.maximum(sums[REWARDS], NO_REWARD), otherwise)


def spreads_of(sums: Floats) -> tuple[Floats, Floats]:
    """The variance of each cell's values over their mean squared, and its degrees of freedom."""
    means, squares = means_of(sums, 0.0), np.maximum(sums[REWARD_SQUARES], 1e-300)
    freedom = np.where(means > 0, sums[REWARDS] ** 2 / squares - 1, 0).clip(0)
    scatter = sums[VALUE_SQUARES] - 2 * means * sums[PRODUCTS] + means**2 * squares
    expected = means**2 * squares * freedom / (freedom + 1)
    return np.divide(scatter.clip(0), expected, out=0 * means, where=freedom > 1e-3), freedom


class Earnings(NamedTuple):
    """Amounts to add to cells."""

    keys: Ints
    columns: Ints
    amounts: Floats  # [AMOUNTS, rows]
    times: Floats  # from which they decay
    booked_at: Floats  # their place in the history; 0 for none

    def only(self, rows: Flags | Ints) -> "Earnings":
        return Earnings._make([column[..., rows] for column in self])

    def under(self, keys: Ints) -> "Earnings":
        """Each row again, for each of its `keys`, which are [rows, copies]."""
        rows = np.repeat(np.arange(len(keys)), keys.shape[1])
        return self.only(rows)._replace(keys=keys.ravel())


def joined(parts: list[Earnings]) -> Earnings:
    return Earnings._make(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))


def add_to(values: Floats, places: Ints, amounts: Floats) -> None:
    for plane, column in zip(values, amounts, strict=True):
        add_at(plane, places, column)


class ValueSums:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.changes = 0  # since it was loaded, for those who keep what they derive from it

    def add(self, keys: Ints, columns: Ints, amounts: Floats, ages: Floats, age: float) -> None:
        """Add amounts of the given `ages`, when the bandit's own is `age`."""
        lifetime_too = np.concatenate([weighed(amounts, weights_at(age, ages)), amounts])
        self._add(keys, columns, lifetime_too, age)

    def _add(self, keys: Ints, columns: Ints, sums: Floats, age: float) -> None:
        _, places = self.grid.reserve(keys, columns, give_way)
        values = self.grid.values
        values[:AGE, places], values[AGE, places] = self._at(places, age), age
        add_to(values[:AGE], places, sums)
        # Rounding must leave neither a negative sum, nor a trace in a cell that has been emptied.
        emptied = values[AMOUNTS + REWARDS, places] < NO_REWARD
        values[:AGE, places] = np.where(emptied, 0, np.maximum(values[:AGE, places], 0))
        squares = AMOUNTS + VALUE_SQUARES
        self._assume_squares(places[values[squares, places] < -_PRECISION * sums[squares]])
        self.changes += 1

    def _assume_squares(self, places: Ints) -> None:
        """Taking back a vast value leaves no digit of the other squares. Assume a spread of 1."""
        for sums in (self.grid.values[WEIGHED], self.grid.values[LIFETIME]):
            cells = sums[:, places]
            sums[VALUE_SQUARES, places] = 2 * means_of(cells, 0.0) ** 2 * cells[REWARD_SQUARES]

    def _at(self, places: Ints, age: float) -> Floats:
        cells = self.grid.values[:, places]
        weights = weights_at(age, np.minimum(cells[AGE], age))
        return np.concatenate([weighed(cells[WEIGHED], weights), cells[LIFETIME]])

    def read(self, keys: Ints, columns: Ints, age: float) -> Floats:
        """The WEIGHED and LIFETIME sums of some cells, as they weigh at `age`."""
        places, sums = self.grid.find(keys, columns), np.zeros((AGE, len(keys)))
        sums[:, places >= 0] = self._at(places[places >= 0], age)
        return sums

    def by_arm(self, arms: int, age: float) -> Floats:
        """As `read`, for each arm number over all buckets."""
        return self.read(np.full(arms, POOLED), np.arange(arms), age)

    def forget_arms(self, arms: Ints) -> None:
        self.grid.drop_columns(arms, give_way)
        self.changes += 1

    def forget_buckets(self, buckets: Ints, age: float) -> None:
        piece = self.grid.copy_rows(self.grid.rows_of(buckets))
        arms = piece.columns.astype(np.int64)
        lost = self.read(piece.cell_keys(), arms, age)
        self._add(np.full(len(arms), POOLED), arms, -lost, age)
        self.grid.drop_rows(self.grid.rows_of(keys_of(buckets)))
