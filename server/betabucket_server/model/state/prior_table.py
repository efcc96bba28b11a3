"""The prior of every cell: the arm's own, else the bandit's, which is fixed or fitted.

A fit is derived from the evidence and never stored, so it is no part of the fold.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.types import NO_FLOATS, NO_INT32S, Floats, Int32s, Ints
from betabucket_server.model.priors.effects import Effects
from betabucket_server.model.priors.fitted import A0, A1, B0, FittedPrior, Observations
from betabucket_server.model.priors.hierarchy import Model
from betabucket_server.model.priors.untempered import priors_of
from betabucket_server.model.settings import Prior
from betabucket_server.model.state.arms import Arms
from betabucket_server.model.state.cells import CellCounts
from betabucket_server.model.state.planes import TALLY_KEY, WEIGHED


def _flat(prior: Prior) -> FittedPrior:
    terms = np.array([prior.alpha, 0, prior.beta, 0], np.float64)
    no_cells = np.zeros(1, np.int64), NO_INT32S, np.empty((0, 2))
    return FittedPrior(terms, np.empty((0, 4)), NO_FLOATS, NO_FLOATS, *no_cells)


def _forget(effects: Effects, members: Ints) -> None:
    members = members[members < len(effects.factors)]
    effects.factors[members], effects.added[members], effects.totals[members] = effects.mean, 0, 0


def _numbered_in(effects: Effects, members: Ints) -> Int32s:
    """The last member stands for any that the fit did not know."""
    last = len(effects.factors) - 1
    return np.where(members < 0, last, np.minimum(members, last)).astype(np.int32)


class Belief(NamedTuple):
    """What analysis takes as the prior of some buckets' cells. It is read without the lock."""

    model: Model | None
    rows: Ints  # by bucket
    arms: Ints  # by cell
    terms: Floats  # [cells, 4]: those of the cell's arm

    def priors(self, owners: Ints, trials: Floats, successes: Floats) -> Floats:
        """Return [OF_RATES or FOR_COMPARING, α or β, cells]. `owners` index the buckets."""
        fixed = self.terms[:, [A0, B0]].T
        if (model := self.model) is None:
            return np.stack([fixed, fixed])
        buckets, arms = _numbered_in(model.buckets, self.rows), _numbered_in(model.arms, self.arms)
        trials, successes = np.ascontiguousarray([trials, successes])
        learned = priors_of(model, owners.astype(np.int32), buckets, arms, trials, successes)
        return np.where(self.terms[:, A1] > 0, learned, fixed)


class PriorTable:
    """Buckets are numbered here by their rows in the cells' grid. A fitted α of 0 means none."""

    def __init__(self, arms: Arms, cells: CellCounts) -> None:
        self._arms, self._cells = arms, cells
        self._fitted: FittedPrior | None = None
        self._untempered: Model | None = None
        self._current: tuple[Prior, int, FittedPrior] | None = None
        # While a fit is being made: what it must forget, the numbers having changed hands.
        self._overdue: list[Callable[[], None]] | None = None

    def table(self, prior: Prior) -> FittedPrior:
        """Return the prior with terms for every arm number."""
        if self._current is None or self._current[:2] != (prior, self._arms.version):
            fitted = (prior.learned and self._fitted) or _flat(prior)
            arms = self._arms.table
            terms = np.tile(fitted.newcomer, (len(arms), 1))
            terms[: len(fitted.arm_terms)] = fitted.arm_terms
            own = np.flatnonzero(arms["alpha"])
            terms[own] = 0
            terms[own, A0], terms[own, B0] = arms["alpha"][own], arms["beta"][own]
            self._current = prior, self._arms.version, fitted._replace(arm_terms=terms)
        return self._current[2]

    def belief(self, prior: Prior, buckets: Ints, arms: Ints) -> Belief:
        model, rows = (
            self._untempered if prior.learned else None,
            self._cells.grid.index.find(buckets),
        )
        return Belief(model, rows, arms, self.table(prior).arm_terms[arms])

    def observe(self, age: float, pause: Callable[[], None] = lambda: None) -> Observations:
        """Copy the evidence to be fitted. The bandit may change during a `pause`."""
        self._overdue = []
        lengths, arms = [np.zeros(1, np.int64)], [NO_INT32S]
        evidence: list[Floats] = [np.empty((2, 0))]
        for rows in self._cells.grid.row_batches():
            piece = self._cells.copy_decayed(rows, age)
            pause()
            is_cell = piece.cell_keys() < TALLY_KEY
            lengths.append(np.where(piece.keys < TALLY_KEY, piece.lengths, 0))
            arms.append(piece.columns[is_cell])
            evidence.append(piece.values[WEIGHED].compress(is_cell, 1))
            pause()
        trials, successes = np.concatenate(evidence, axis=1)
        starts = np.cumsum(np.concatenate(lengths))
        return Observations(starts, np.concatenate(arms), trials, successes, self._arms.count)

    def install(self, fitted: FittedPrior, untempered: Model) -> None:
        """Use a fit of the last observations."""
        self._fitted, self._untempered, self._current = fitted, untempered, None
        overdue, self._overdue = self._overdue, None
        own = self._arms.table["alpha"] > 0
        if own.any():
            fitted.shapes[own[fitted.arms]] = 0
        for forget in overdue or ():
            forget()

    def forget_arms(self, arms: Ints) -> None:
        if self._overdue is not None:
            self._overdue.append(lambda: self.forget_arms(arms))
        if (fitted := self._fitted) is not None:
            fitted.arm_terms[arms[arms < len(fitted.arm_terms)]] = fitted.newcomer
            fitted.shapes[np.isin(fitted.arms, arms)] = 0
        if self._untempered is not None:
            _forget(self._untempered.arms, arms)

    def forget_rows(self, rows: Ints) -> None:
        if self._overdue is not None:
            self._overdue.append(lambda: self.forget_rows(rows))
        if (fitted := self._fitted) is not None:
            for row in rows[rows < len(fitted.bucket_lifts)]:
                fitted.bucket_lifts[row], fitted.bucket_variances[row] = 1, 0
                fitted.shapes[fitted.starts[row] : fitted.starts[row + 1]] = 0
        if self._untempered is not None:
            _forget(self._untempered.buckets, rows)
