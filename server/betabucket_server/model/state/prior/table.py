"""The prior of every cell: the arm's own, else the bandit's, which is fixed or fitted.

A fit is derived from the evidence and never stored, so it is no part of the fold.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.grid import Piece
from betabucket_server.model.arrays.types import NO_FLOATS, NO_INT32S, Floats, Ints
from betabucket_server.model.priors.fitted import A0, A1, B0, FittedPrior
from betabucket_server.model.settings import Prior
from betabucket_server.model.state.arms import Arms
from betabucket_server.model.state.counts.cells import CellCounts
from betabucket_server.model.state.prior.fit import Fit, Sample
from betabucket_server.model.state.prior.shared_evidence import outcomes_of, shared_evidence


def _flat(prior: Prior) -> FittedPrior:
    terms = np.array([prior.alpha, 0, prior.beta, 0], np.float64)
    no_cells = np.zeros(1, np.int64), NO_INT32S, np.empty((3, 0), np.float32)
    return FittedPrior(terms, np.empty((0, 4)), NO_FLOATS, NO_FLOATS, *no_cells)


class Belief(NamedTuple):
    """How analysis is to read all the cells of some buckets. It is used without the lock."""

    fit: Fit | None
    rows: Ints  # by bucket
    arms: Ints  # by cell
    terms: Floats  # [cells, 4]: those of the cell's arm
    discounted: bool  # by position weights

    def posteriors(self, owners: Ints, values: Floats, evidence: Floats) -> Floats:
        """Return [OF_RATES or FOR_COMPARING, α or β, cells]. `owners` index the buckets."""
        priors = np.stack([self.terms[:, [A0, B0]].T] * 2)
        if (fit := self.fit) is not None:
            evidence = shared_evidence(
                owners, self.arms, values, evidence, fit.multiples, self.discounted
            )
            learned = fit.priors(self.rows, owners, self.arms, evidence)
            priors = np.where(self.terms[:, A1] > 0, learned, priors)
        return priors + outcomes_of(evidence)


class PriorTable:
    def __init__(self, arms: Arms, cells: CellCounts) -> None:
        self._arms, self._cells = arms, cells
        self._fit: Fit | None = None
        self._current: tuple[Prior, int, FittedPrior] | None = None
        # While a fit is being made: what it must forget, the numbers having changed hands.
        self._overdue: list[Callable[[], None]] | None = None

    def table(self, prior: Prior) -> FittedPrior:
        """Return the prior for choosing, with terms for every arm number."""
        if self._current is None or self._current[:2] != (prior, self._arms.version):
            fitted = self._fit.for_choosing if prior.learned and self._fit else _flat(prior)
            arms = self._arms.table
            terms = np.tile(fitted.newcomer, (len(arms), 1))
            terms[: len(fitted.arm_terms)] = fitted.arm_terms
            own = np.flatnonzero(arms["alpha"])
            terms[own] = 0
            terms[own, A0], terms[own, B0] = arms["alpha"][own], arms["beta"][own]
            self._current = prior, self._arms.version, fitted._replace(arm_terms=terms)
        return self._current[2]

    def belief(self, prior: Prior, buckets: Ints, arms: Ints) -> Belief:
        rows, terms = self._cells.grid.index.find(buckets), self.table(prior).arm_terms[arms]
        return Belief(
            self._fit if prior.learned else None, rows, arms, terms, self._cells.discounts.exist
        )

    def refit(self, age: float, lock: AbstractContextManager[object]) -> None:
        """Fit the evidence as it weighs at `age`. It takes the bandit's `lock`, for moments."""
        overdue: list[Callable[[], None]] = []
        with lock:
            self._overdue = overdue
            pooled = self._cells.pooled.copy_decayed(
                np.arange(self._cells.pooled.grid.index.count), age
            )
        sample = Sample(pooled, self._pieces(age, lock), self._cells.discounts.exist)
        with lock:
            arms = self._arms.table[: self._arms.count]
            own_priors = np.array([arms["alpha"], arms["beta"]])
        fit = sample.fit(own_priors)
        with lock:
            self._fit, self._current, self._overdue = fit, None, None
            for forget in overdue:
                forget()

    def _pieces(self, age: float, lock: AbstractContextManager[object]) -> Iterator[Piece]:
        batches = self._cells.grid.row_batches()
        while True:
            with lock:
                if (rows := next(batches, None)) is None:
                    return
                piece = self._cells.copy_decayed(rows, age)
            yield piece

    def forget_arms(self, arms: Ints) -> None:
        if self._overdue is not None:
            self._overdue.append(lambda: self.forget_arms(arms))
        if self._fit is not None:
            self._fit.forget_arms(arms)

    def forget_rows(self, rows: Ints) -> None:
        if self._overdue is not None:
            self._overdue.append(lambda: self.forget_rows(rows))
        if self._fit is not None:
            self._fit.forget_rows(rows)
