"""Where a world's click rates come from.

A source is an endless supply of arms, each a rate for every context. The first fill the pool, and
the rest replace them as the pool turns over.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit, logit

from betabucket_server.model.arrays.types import Floats, Ints


class RateSource(Protocol):
    def supply(self, contexts: int, random: np.random.Generator) -> Iterator[Floats]: ...


@dataclass(frozen=True)
class ListedRates:
    """The same arms in every run. A replacement is a copy of one of them, taken at random."""

    table: Floats  # [contexts, arms]

    def supply(self, contexts: int, random: np.random.Generator) -> Iterator[Floats]:
        yield from self.table.T
        while True:
            yield random.choice(self.table, axis=1)


@dataclass(frozen=True)
class BetaRates:
    """Each arm has one rate, from Beta(α, β), in every context."""

    alpha: float
    beta: float

    def supply(self, contexts: int, random: np.random.Generator) -> Iterator[Floats]:
        while True:
            yield np.full(contexts, random.beta(self.alpha, self.beta))


@dataclass(frozen=True)
class Taste:
    """How a feature bears on the arms: each has a normal term for each value, or else a slope."""

    spread: float
    values: Ints | Floats  # each context's: a name's index, or a number in standard deviations

    def terms(self, random: np.random.Generator) -> Floats:
        """One arm's, in each context."""
        if self.values.dtype.kind == "f":
            return np.asarray(random.normal(0, self.spread) * self.values, np.float64)
        return random.normal(0, self.spread, int(self.values.max()) + 1).take(
            self.values.astype(int)
        )


@dataclass(frozen=True)
class LogitRates:
    """logit(rate) = logit(`typical`) + arm + segment + cell + tastes: normal terms, so spread.

    A segment of the `opposite` share has the arms' terms negated. An arm of the `outstanding`
    share has `outstanding_lift` added to its term. Both shares are spaced evenly rather than
    drawn, so that no run goes without.
    """

    typical: float
    arm_spread: float = 0.5
    segment_spread: float = 0.3
    cell_spread: float = 0.0
    opposite: float = 0.0
    outstanding: float = 0.0
    outstanding_lift: float = 1.0
    tastes: tuple[Taste, ...] = ()

    def supply(self, contexts: int, random: np.random.Generator) -> Iterator[Floats]:
        levels = logit(self.typical) + random.normal(0, self.segment_spread, contexts)
        opposed = np.fromiter(_evenly(self.opposite, random), np.bool_, contexts)
        for outstanding in _evenly(self.outstanding, random):
            arm = random.normal(0, self.arm_spread) + outstanding * self.outstanding_lift
            cells = random.normal(0, self.cell_spread, contexts)
            cells += sum(taste.terms(random) for taste in self.tastes)
            yield expit(levels + np.where(opposed, -arm, arm) + cells)


def _evenly(share: float, random: np.random.Generator) -> Iterator[bool]:
    """Yield True for a share of the time, at even steps from a random start."""
    carried = random.random()
    while True:
        due, carried = divmod(carried + share, 1)
        yield bool(due)
