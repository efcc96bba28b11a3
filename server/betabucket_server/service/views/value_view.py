"""What an analysis may know of a bandit's values."""

from collections.abc import Callable

import numpy as np

from betabucket_server.model.arrays.grid import Grid
from betabucket_server.model.arrays.types import NO_INTS, Floats, Ints
from betabucket_server.model.priors.features.codes import Layout
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.model.state.timeline.bins import Ladder
from betabucket_server.model.state.timeline.timed_counts import Counts
from betabucket_server.model.state.values.by_feature import telling_slot
from betabucket_server.model.state.values.sums import (
    NO_REWARD,
    PLANES,
    REWARDS,
    VALUES,
    ValueSums,
)
from betabucket_server.service.journaling.guard import Guard
from betabucket_server.service.views.past import copy_bins


class ValueView:
    """Make it under the bandit's lock. Sums are those of `ValueSums.read`."""

    def __init__(self, guard: Guard, bandit: Bandit, age: float) -> None:
        self._guard, self._bandit = guard, bandit
        self._sums, self._age = bandit.values.sums, age
        self._history: tuple[Ladder, Counts] | None = None
        self._is_the_goal = bandit.settings.goal == "value"
        self.by_arm = self._sums.by_arm(len(bandit.arms.table) * self._is_the_goal, age)

    @property
    def decide(self) -> bool:
        """Whether arms compete on value: that is the goal, and some is known."""
        return bool(self.by_arm[REWARDS].sum() >= NO_REWARD and self.by_arm[VALUES].sum() > 0)

    def of_cells(self, keys: Ints, columns: Ints) -> Floats:
        with self._guard:
            return self._sums.read(keys, columns, self._age)

    def telling_feature(self) -> Layout | None:
        """Under `Features`, the one by which values are told apart, if there is one."""
        with self._guard:
            assert self._bandit.features is not None
            layout, arms = self._bandit.features.sets.layout, len(self._bandit.arms.table)
            slot = telling_slot(self._sums, layout, arms, self._age)
        if slot is None:
            return None
        return Layout((slot,), (layout.numeric[layout.slots.index(slot)],))

    def history(self, rest: Callable[[], None]) -> tuple[Ladder, Counts]:
        if self._history is None:
            history, bins = self._bandit.history, self._bandit.values.bins
            self._history = copy_bins(self._guard, history, bins, lambda: bins.copy(NO_INTS), rest)
        return self._history

    def confine(self, since: float, until: float, rest: Callable[[], None]) -> None:
        """Know only the values that were booked in a range of time, with no decay."""
        ladder, counts = self.history(rest)
        counts = counts.only((counts.times >= since) & (counts.times < until))
        self._history, self._sums, self._age = (ladder, counts), ValueSums(Grid(PLANES)), 0.0
        self._sums.add(
            counts.items, counts.columns, counts.values, np.zeros(len(counts.times)), 0.0
        )
        self.by_arm = self._sums.by_arm(self.by_arm.shape[1], 0.0)
