"""Keeps current what draws need to know of values. It is derived, and no part of the fold."""

import numpy as np

from betabucket_server.model.arrays.types import Codes, Ints
from betabucket_server.model.choosing.value.spreads import expected_spreads, widest_spread
from betabucket_server.model.choosing.value.worth import NO_WORTHS, Worths, beliefs_of_arms
from betabucket_server.model.priors.features.codes import Layout
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.model.state.values.by_feature import class_keys, telling_slot
from betabucket_server.model.state.values.sums import POOLED, WEIGHED

_HEADROOM = 1e6  # the unit over the mean of all values
_SHELF_LIFE = 0.01  # half-lives, after which the arms' beliefs are made anew
_MOST_CHANGES = 100  # to the sums, between two choices of the telling feature


class WorthTable:
    def __init__(self, bandit: Bandit) -> None:
        self._bandit = bandit
        self._made_from, self._made_at = (-1, 0), 0.0
        self._of_arms, self._typical, self._widest = np.empty((0, 3)), 0.0, 0.0
        self._telling: int | None = None
        self._choose_at = 0  # changes

    def at(self, age: float) -> Worths:
        """`NO_WORTHS` where arms compete on their rates: by the goal, or as no value is known."""
        if self._bandit.now.settings.goal != "value":
            return NO_WORTHS
        sums, arms = self._bandit.values.sums, len(self._bandit.arms.table)
        if self._made_from != (sums.changes, arms) or age > self._made_at + _SHELF_LIFE:
            self._made_from, self._made_at = (sums.changes, arms), age
            by_arm = sums.by_arm(arms, age)[WEIGHED]
            spreads, self._widest = expected_spreads(by_arm), widest_spread(by_arm)
            with_all = np.column_stack([by_arm, by_arm.sum(axis=1)])
            self._of_arms, self._typical = beliefs_of_arms(with_all, spreads, self._widest)
        if not self._typical > 0:
            return NO_WORTHS
        grid, unit = sums.grid, _HEADROOM * self._typical
        arrays = grid.index.slots, grid.index.keys, grid.extents, grid.columns, grid.values
        return Worths(*arrays, self._of_arms, self._widest, age, unit)

    def keys(self, layout: Layout, codes: Codes, age: float) -> Ints:
        """Under `Features`, what stands in for each context's bucket."""
        sums = self._bandit.values.sums
        if sums.changes >= self._choose_at:
            self._choose_at = sums.changes + min(1 + sums.changes // 20, _MOST_CHANGES)
            self._telling = telling_slot(sums, layout, len(self._bandit.arms.table), age)
        if self._telling is None or self._telling not in layout.slots:
            return np.full(len(codes), POOLED)
        return class_keys(layout, codes)[:, layout.slots.index(self._telling)].copy()
