"""Under the goal of value: each cell's mean value, and what that makes of its rate.

These are the plain means, with every outlier in them, and not those that draws use. A *doubt* is a
variance over its mean squared; that of a mean of n values is their *spread* over n. A few values
from a heavy tail look steadier than they are, so a cell's spread starts from the bandit's.

A value per trial is held as a rate, in a `unit` far above any mean. All that compares rates can
then compare values.
"""

from dataclasses import replace

import numpy as np
from scipy.special import gammainccinv

from betabucket_server.analysis.judging.overall import Edges
from betabucket_server.model.arrays.types import Floats, Ints
from betabucket_server.model.choosing.value.spreads import SPREAD_MEMORY, expected_spreads
from betabucket_server.model.choosing.value.worth import BETWEEN_ARMS, BETWEEN_BUCKETS, products
from betabucket_server.model.state.counts.planes import WEIGHED_SUCCESSES
from betabucket_server.model.state.values.sums import (
    LIFETIME,
    NO_REWARD,
    REWARDS,
    VALUES,
    WEIGHED,
    means_of,
    spreads_of,
)
from betabucket_server.service.views.view import BanditView, Block

_HEADROOM = 1000  # the unit over the highest mean of an arm
_TAIL = 0.025
_SKEW = 1.5  # times the doubt, above a mean: were the truth higher, its spread would be too


class Worth:
    """Of the cells of one block."""

    def __init__(self, view: BanditView, block: Block, modelled: Floats | None = None) -> None:
        """Under `Features` a cell has no sums, and its [mean, doubt] are `modelled`."""
        if modelled is None:
            sums = view.values.of_cells(block.keys[block.owners], block.arms)
            self.means, self.doubts = estimates(view, sums[WEIGHED], block.arms)
            self.totals, self._plain_means = (
                sums[LIFETIME][VALUES],
                means_of(sums[LIFETIME], np.nan),
            )
        else:
            self.means, self.doubts = modelled
            self.totals, self._plain_means = np.full(len(self.means), np.nan), self.means
        _, _, self.unit = of_arms(view)
        self.scaled_means = np.minimum(self.means / self.unit, 0.5)

    def shapes(self, of_rates: Floats) -> Floats:
        """From the [α, β] of rates to those of values."""
        return products(of_rates, self.scaled_means, self.doubts)

    def evidence(self, of_rates: Floats) -> Floats:
        """The [trials, successes] of a rare event that would say as much of the value per trial."""
        trials, successes = of_rates[:2]
        kept = 1 / (1 - successes / (trials + 1e-300) + (successes + 1) * self.doubts)
        return np.array([kept * trials / self.scaled_means, kept * successes])

    def in_value(self, block: Block) -> Block:
        """The block, as if its rewards were their values in the `unit`."""
        values, evidence = block.values.copy(), block.evidence.copy()
        values[WEIGHED_SUCCESSES] *= self.scaled_means
        evidence[:2] = self.evidence(block.evidence)
        return replace(block, values=values, evidence=evidence)

    def columns(self, cells: Ints, rates: Floats, low: Floats, high: Floats) -> dict[str, Floats]:
        """Some cells' fields of `CellFigures`, from their rates and those rates' intervals.

        Each end adds the two errors in quadrature, the upper one on the log scale. A mean from a
        heavy tail is far more often too low than too high, so its ends are an inverse gamma's. The
        lower is at least a standard error away, since that leaves out one vast value.
        """
        values, doubts = rates * self.means[cells], self.doubts[cells]
        fall = np.maximum(1 - _over_mean(doubts, _TAIL), np.sqrt(doubts))
        rise = np.log(_over_mean(_SKEW * doubts, 1 - _TAIL))
        below = np.hypot(1 - low / rates, fall)
        above = np.hypot(np.log(np.maximum(high / rates, 1)), rise)
        return {
            "total_value": self.totals[cells],
            "mean_value": self._plain_means[cells],
            "value_per_trial": values,
            "value_low": values * np.maximum(1 - below, 0),
            "value_high": values * np.exp(above),
        }


class ValueSurvey:
    """Does for values what a `Survey` does for rates, from the same blocks."""

    def __init__(self, view: BanditView, buckets: int) -> None:
        self._view, self._edges = view, Edges(len(view.arms))
        self.totals = np.zeros(buckets)

    def add(self, block: Block, step: slice) -> None:
        worth = Worth(self._view, block)
        self.totals[step] = block.sums(worth.totals)
        scaled = worth.in_value(block)
        self._edges.add(scaled, np.array([scaled.sums(plane) for plane in scaled.values]))

    def adjusted(self, doubts_of_time: Floats) -> tuple[Floats, Floats]:
        """Each arm's value per trial over all the traffic, and its variance."""
        means, _, unit = of_arms(self._view)
        rates, variances = self._edges.rates()
        return unit * rates, unit**2 * variances + means**2 * doubts_of_time


def of_arms(view: BanditView) -> tuple[Floats, Floats, float]:
    """Each arm's mean value over all buckets and its doubt, and the unit."""
    sums = view.values.by_arm[WEIGHED]
    typical = means_of(sums.sum(axis=1), 1.0)
    means, doubts = _estimates(sums, expected_spreads(sums), typical, BETWEEN_ARMS)
    return means, doubts, _HEADROOM * float(means.max())


def estimates(view: BanditView, sums: Floats, arms: Ints) -> Floats:
    """The [mean, doubt] of some cells, from their weighed sums."""
    means, doubts, _ = of_arms(view)
    expected = expected_spreads(view.values.by_arm[WEIGHED])[arms]
    return _estimates(sums, expected, means[arms], doubts[arms] + BETWEEN_BUCKETS)


def _over_mean(doubts: Floats, chance: float) -> Floats:
    """A quantile of the true mean over the one seen: k / Gamma(k), where k = 1 / doubt."""
    shapes = 1 / doubts.clip(1e-9, 1)
    return np.asarray(shapes / gammainccinv(shapes, chance))


def _estimates(
    sums: Floats, expected: Floats, prior_means: Floats, prior_doubts: Floats | float
) -> Floats:
    """Return [mean, doubt]. The prior stands in only where no value above 0 has been seen."""
    means, rewards, (spreads, freedom) = means_of(sums, 0.0), sums[REWARDS], spreads_of(sums)
    spreads += (expected - spreads).clip(0) / (1 + freedom / SPREAD_MEMORY)
    doubts = np.minimum(spreads / np.maximum(rewards, NO_REWARD), BETWEEN_ARMS)
    seen = means > 0
    return np.array(
        [np.where(seen, means, prior_means / (1 + rewards)), np.where(seen, doubts, prior_doubts)]
    )
