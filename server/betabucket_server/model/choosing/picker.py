"""Runs the loop that picks, and keeps what it needs between calls: its draws and its quotas."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

import numpy as np

from betabucket_server.model.arrays.types import Codes, Floats, Ints, grown
from betabucket_server.model.choosing import draws, picking
from betabucket_server.model.choosing.picking import Rows, pick_rows
from betabucket_server.model.choosing.picks import ARM, LISTED
from betabucket_server.model.choosing.posteriors import Counts, shapes_of
from betabucket_server.model.choosing.probability.contests import NO_CONTESTS, room_for_step
from betabucket_server.model.choosing.probability.debts import Cap
from betabucket_server.model.choosing.probability.probabilities import Probabilities
from betabucket_server.model.choosing.quotas import Quotas
from betabucket_server.model.choosing.selection import Selection
from betabucket_server.model.choosing.value.worth import NO_WORTHS
from betabucket_server.model.choosing.value.worth_table import WorthTable
from betabucket_server.model.format.decisions import NONE
from betabucket_server.model.priors.fitted import FittedPrior
from betabucket_server.model.state.bandit import Bandit


class Picker:
    def __init__(self, bandit: Bandit, random: np.random.Generator) -> None:
        self.bandit, self.worths = bandit, WorthTable(bandit)
        self.reserved = np.zeros(0, np.int64)  # by arm: exposures that the fold has yet to see
        self._cap = Cap()
        self._scratch = picking.scratch_for(0, draws.workspace(random))

    def _evidence(self, now: float) -> tuple[FittedPrior, Counts]:
        """Return what the posteriors are made of, having made room for any new arms."""
        bandit, arms = self.bandit, len(self.bandit.arms.table)
        if len(self._scratch.shortlist.places) < arms:
            self.reserved = grown(self.reserved, arms)
            self._cap.owed = grown(self._cap.owed, arms)
            self._scratch = picking.scratch_for(arms, self._scratch.space)
        grid, origins, age = bandit.cells.grid, bandit.cells.origins, bandit.revisions.age(now)
        counts = Counts(
            grid.index.slots, grid.index.keys, grid.extents, grid.columns, grid.values, origins, age
        )
        return bandit.priors.table(bandit.now.settings.prior), counts

    def shapes(
        self, buckets: Ints, lengths: Ints, arms: Ints, now: float, codes: Codes | None = None
    ) -> tuple[Floats, Floats]:
        """Return the α and β of some distinct arms in each bucket, as a draw would have them.

        Under `Features` they are for the contexts' `codes`, which all list the same arms, or else
        for one context with no values.
        """
        prior, counts = self._evidence(now)
        if (features := self.bandit.features) is not None:
            codes = features.sets.codes({}, {}, 1) if codes is None else codes
            arms = arms[: len(arms) // len(codes)]
            alphas, betas = features.estimator.shapes(features.sets.layout, codes, arms, counts.age)
            return alphas.ravel(), betas.ravel()
        return shapes_of(buckets, lengths, arms, self._scratch.shortlist, prior, counts)

    def understudy(self) -> "Picker":
        """One that picks as this would now, but uses up none of its cap or exposures."""
        other, settings = copy(self), self.bandit.settings
        if settings.max_arm_share < 1 or settings.graduate_after:
            other.reserved, other._cap = self.reserved.copy(), self._cap.copy()
        return other

    def pick(
        self,
        rows: Rows,
        now: float,
        pause: Callable[[], None] = lambda: None,
        probabilities: Probabilities | None = None,
    ) -> Ints:
        """Choose the arms, a step at a time, and return the table of picks. `pause` may raise."""
        settings, count = self.bandit.now.settings, len(rows.buckets)
        limit, share, cap = settings.graduate_after or 0, settings.max_arm_share, self._cap
        if share < 1:
            cap.rebase()
        features = self.bandit.features
        layout = None if features is None else features.sets.layout  # the codes', pause or no
        picks, row = np.zeros((4, count * rows.top), np.int64), 0
        is_classed = False  # whether the classes of values have taken the place of the buckets
        while row < count and rows.top:
            if row:
                try:
                    pause()
                except BaseException:
                    if limit:
                        np.subtract.at(self.reserved, _picked_arms(picks, rows.top), 1)
                    raise
            prior, counts = self._evidence(now)
            arms, debts = self.bandit.arms.table, (cap.paid, cap.owed, cap.charges, cap.charged)
            quotas = Quotas(arms, limit, self.reserved, share, *debts)
            beliefs, worths = None, self.worths.at(counts.age)
            if features is not None and layout is not None:
                beliefs = features.estimator.beliefs(layout, counts.age)
                if worths is not NO_WORTHS and not is_classed:
                    keys, is_classed = self.worths.keys(layout, rows.codes, counts.age), True
                    rows = rows._replace(buckets=keys)
            kept = NO_CONTESTS if probabilities is None else room_for_step(len(arms))
            first = row
            named = rows, prior, counts, worths, quotas, kept, *self._scratch
            plain: Iterator[Any] = map(tuple, named)
            row = pick_rows(row, picks, beliefs, *plain)
            if probabilities is not None:
                contexts = rows.buckets if features is None else rows.codes
                recent = cap.recent_debts(kept, contexts[first:row], share)
                probabilities.take_step(slice(first, row), picks[ARM, first:row], kept, recent)
        return picks

    def release(self, selection: Selection) -> None:
        """Stop holding back a selection's exposures: the fold has counted them, or never will."""
        arms = selection.decisions["arm"]
        np.subtract.at(self.reserved, arms[arms != NONE], 1)


def _picked_arms(picks: Ints, top: int) -> Ints:
    filled = np.arange(top) < picks[LISTED, ::top, None]
    return np.asarray(picks[ARM, filled.ravel()])
