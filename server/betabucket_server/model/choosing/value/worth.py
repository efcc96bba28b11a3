"""Under the goal of value, turns the posterior of a rate into that of rate × mean value.

A *doubt* is a variance over its mean squared. A cell's mean value is its own, weighed against a
prior by their doubts. That prior is its arm's mean over all buckets, times its bucket's level; and
an arm's prior is the mean of all values. Every figure is a ratio, so the unit of values is free.

If n values have the mean m with the standard error s, and one of them is far above the rest, then
m − s is the mean of the rest. So the part of s that is more than a wide spread would give is taken
off m. That discounts an outlier at once, and costs a truly heavy tail under one standard error.

The product is drawn as a gamma variate with its mean and its doubt: the odds G(α) / G(β) of a Beta
whose β is vast, in units of `Worths.unit`.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.decay import weight_at
from betabucket_server.model.arrays.extents import LENGTH, START, seek
from betabucket_server.model.arrays.index import row_of
from betabucket_server.model.arrays.types import NO_INT32S, NO_INTS, Floats, Int32s, Ints
from betabucket_server.model.choosing.value.spreads import SPREAD_MEMORY
from betabucket_server.model.state.values.sums import (
    AGE,
    NO_REWARD,
    PRODUCTS,
    REWARD_SQUARES,
    REWARDS,
    VALUE_SQUARES,
    VALUES,
)

BETWEEN_ARMS = 6.0  # the doubt of an arm's prior
_HOPE = 4.0  # times the mean of all values, for an arm with none yet: its may be rare and large
_RAISE = 0.5  # times its arm's doubt, on a mean: few values err low more often than high
BETWEEN_BUCKETS = 0.4  # what a cell with no value adds to its arm's doubt
_LEVEL_MEMORY = 2.0  # how many values a bucket's level of 1 is worth
_NEXT_TO_NOTHING = 1e-9

MEAN, DOUBT, SPREAD = range(3)  # A belief. A *spread* is the doubt of a single value.


class Worths(NamedTuple):
    """The arrays of the grid of `ValueSums`, and the beliefs of the arms."""

    slots: Int32s
    keys: Ints
    extents: Ints
    columns: Int32s
    sums: Floats
    of_arms: Floats  # [arms, a belief]
    widest: float  # spread
    age: float
    unit: float  # what a draw of 1 is worth


# The compiled loop that picks takes these in place of None, and so is compiled only once.
NO_WORTHS = Worths(
    NO_INT32S,
    NO_INTS,
    np.empty((0, 3), np.int64),
    NO_INT32S,
    np.empty((0, 0)),
    np.empty((0, 3)),
    0.0,
    0.0,
    1.0,
)


@inlined
def _seen(sums: Floats, cell: int, usual: float, widest: float) -> tuple[float, float, float]:
    """Return a cell's mean less any outlier, the variance of a value, and how many they are."""
    rewards, squares = sums[REWARDS, cell], sums[REWARD_SQUARES, cell]
    mean, count = sums[VALUES, cell] / rewards, rewards**2 / max(squares, 1e-300)
    if count < 1.001:
        return mean, 0.0, 1.0
    scatter = sums[VALUE_SQUARES, cell] - 2 * mean * sums[PRODUCTS, cell] + mean**2 * squares
    error = min(np.sqrt(max(scatter, 0.0) / (rewards**2 - squares)), mean)
    rest = max(mean - error, usual / np.sqrt(count))  # The rest may all be 0.
    believed = min(error, rest * np.sqrt(widest / count))
    return mean - error + believed, believed**2 * count, count


@inlined
def _belief(
    sums: Floats, cell: int, weight: float, prior: tuple[float, float, float], widest: float
) -> tuple[float, float, float]:
    """Update a prior belief by a cell's sums, which have decayed by `weight`."""
    mean, doubt, spread = prior
    own_mean, variance, count = _seen(sums, cell, mean, widest)
    own_spread = variance / own_mean**2 if own_mean > 0 else spread
    spread = own_spread + max(spread - own_spread, 0.0) / (1 + (count - 1) / SPREAD_MEMORY)
    precision = weight * sums[REWARDS, cell] / spread
    own, borrowed, total = own_mean * precision, mean / doubt, precision + 1 / doubt
    # Values far below the prior leave a mean that is mostly the prior's, and so is its doubt.
    doubt = max(1 / total, doubt * (borrowed / (own + borrowed)) ** 2)
    return (own + borrowed) / total, doubt, spread


@kernel
def beliefs_of_arms(sums: Floats, spreads: Floats, widest: float) -> tuple[Floats, float]:
    """Return each arm's belief, and the mean of all values, whose sums come last."""
    arms = sums.shape[1] - 1
    beliefs = np.empty((arms, 3))
    if sums[REWARDS, arms] < NO_REWARD or sums[VALUES, arms] <= 0:
        return beliefs, 0.0
    plain = sums[VALUES, arms] / sums[REWARDS, arms]
    typical = _seen(sums, arms, 0.0, widest)[MEAN]
    if typical < plain * _NEXT_TO_NOTHING:  # All values but one are 0.
        typical = plain
    for arm in range(arms):
        belief = _HOPE * typical, BETWEEN_ARMS, spreads[arm]
        if sums[REWARDS, arm] >= NO_REWARD:
            belief = _belief(sums, arm, 1.0, (typical, BETWEEN_ARMS, spreads[arm]), widest)
        beliefs[arm, MEAN], beliefs[arm, DOUBT], beliefs[arm, SPREAD] = belief
    return beliefs, typical


@inlined
def _find(worths: Worths, row: int, arm: int) -> tuple[int, float]:
    """An arm's cell in a row, and the weight of its sums, which is 0 if it has none."""
    if row < 0:
        return 0, 0.0
    start = worths.extents[row, START]
    stop = start + worths.extents[row, LENGTH]
    cell = seek(worths.columns, start, stop, arm)
    if cell == stop or worths.columns[cell] != arm or worths.sums[REWARDS, cell] < NO_REWARD:
        return 0, 0.0
    return cell, weight_at(worths.age, min(worths.sums[AGE, cell], worths.age))


@inlined
def _level(worths: Worths, row: int, arms: Int32s) -> float:
    """How a bucket's values compare with those that its arms have over all buckets."""
    ratios = count = _LEVEL_MEMORY
    for arm in arms:
        cell, weight = _find(worths, row, arm)
        if weight:
            usual, rewards = worths.of_arms[arm, MEAN], weight * worths.sums[REWARDS, cell]
            ratios += rewards * _seen(worths.sums, cell, usual, worths.widest)[MEAN] / usual
            count += rewards
    return ratios / count


@inlined
def _of_cell(worths: Worths, row: int, arm: int, level: float) -> tuple[float, float]:
    """A cell's mean value, and its doubt."""
    of_arm, (cell, weight) = worths.of_arms[arm], _find(worths, row, arm)
    mean, doubt = level * of_arm[MEAN], of_arm[DOUBT] + BETWEEN_BUCKETS
    if weight:
        prior = mean, doubt, of_arm[SPREAD]
        mean, doubt, _ = _belief(worths.sums, cell, weight, prior, worths.widest)
        mean *= 1 + _RAISE * min(of_arm[DOUBT], 1.0)
    return mean, max(doubt, of_arm[DOUBT])  # Its values are among its arm's, and count once.


@inlined
def _product(alpha: float, beta: float, mean: float, doubt: float) -> tuple[float, float]:
    """The α and β whose odds have the mean and doubt of a Beta's rate times a mean value."""
    of_rate = beta / (alpha * (alpha + beta + 1))
    shape = 1 / (of_rate + doubt + of_rate * doubt)
    return shape, shape * (alpha + beta) / (alpha * mean)


@inlined
def apply_worths(alphas: Floats, betas: Floats, bucket: int, arms: Int32s, worths: Worths) -> None:
    """Change the posteriors of some of a bucket's arms, from rates to values."""
    row = row_of(worths.slots, worths.keys, bucket)
    level = _level(worths, row, arms)
    for i in range(len(arms)):
        mean, doubt = _of_cell(worths, row, arms[i], level)
        alphas[i], betas[i] = _product(alphas[i], betas[i], mean / worths.unit, doubt)


@kernel
def mean_values(buckets: Ints, lengths: Ints, arms: Int32s, worths: Worths) -> Floats:
    """Return the means that selection would use, for a list of distinct arms in each bucket."""
    means, start = np.empty(len(arms)), 0
    for i in range(len(buckets)):
        row, stop = row_of(worths.slots, worths.keys, buckets[i]), start + lengths[i]
        level = _level(worths, row, arms[start:stop])
        for cell in range(start, stop):
            means[cell], _ = _of_cell(worths, row, arms[cell], level)
        start = stop
    return means


@kernel
def products(shapes: Floats, means: Floats, doubts: Floats) -> Floats:
    """From the [α, β] of rates to those of values, in the unit that `means` have."""
    found = np.empty(shapes.shape)
    for i in range(len(means)):
        found[0, i], found[1, i] = _product(shapes[0, i], shapes[1, i], means[i], doubts[i])
    return found
