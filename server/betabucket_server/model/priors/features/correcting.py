"""Moves effects by hand. Unlike learning, this adds no precision, and never alarms the level."""

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import Codes, Floats, Int32s, Ints
from betabucket_server.model.priors.features.codes import Layout
from betabucket_server.model.priors.features.contexts import Context, locate, read
from betabucket_server.model.priors.features.estimator import Estimator
from betabucket_server.model.priors.features.insight import keys_of_terms, log_odds_of
from betabucket_server.model.priors.features.pool import NONE, find
from betabucket_server.model.priors.features.rows import find_block
from betabucket_server.model.priors.features.tables import (
    BY_ARM,
    LANES,
    PRECISION,
    PULL,
    ROOT_TERM,
    UNUSED,
    Effects,
)
from betabucket_server.model.priors.features.traffic import typical_contexts

_CONTEXTS = 128
_COMMON = 0.05  # the least share of the traffic that a common value has
_AVOIDED = 0.25  # Contexts all but lack a value if they have less than this times its share.
_LOOSEST = 0.05  # the variance of a level that was put back, in case it had truly moved
_DECIMALS = 6  # of log-odds, whose last bits depend on the processor


class Corrector:
    """It holds until the estimator next learns."""

    def __init__(self, estimator: Estimator, layout: Layout) -> None:
        self._effects = estimator.effects
        self._beliefs = estimator.beliefs(layout, float(self._effects.clock["age"][0]))
        # A term that is switched off has learned all the same, and may yet be switched on.
        self._terms = np.flatnonzero(self._effects.terms["kind"] != UNUSED).astype(np.int32)
        known, contexts = typical_contexts(estimator, {}, _CONTEXTS)
        self.typical: Codes = np.zeros((_CONTEXTS, len(layout.slots)), np.uint32)
        for column, slot in enumerate(layout.slots):
            if slot in known.slots:
                self.typical[:, column] = contexts[:, known.slots.index(slot)]
        self._keys, _ = keys_of_terms(self.typical, self._beliefs)  # [terms, contexts]
        self._shares = (self._keys[:, :, None] == self._keys[:, None, :]).mean(axis=2)

    def log_odds(self, codes: Codes, arms: Ints) -> Floats:
        """As [contexts, arms]."""
        return log_odds_of(np.ascontiguousarray(codes), arms, self._beliefs).round(_DECIMALS)

    def unlike(self, codes: Codes) -> tuple[Codes, float]:
        """Return the typical contexts with the most common values that these all but lack.

        And the share of the traffic that has no such value.
        """
        given, _ = keys_of_terms(codes[:: 1 + len(codes) // _CONTEXTS].copy(), self._beliefs)
        among_given = (self._keys[:, :, None] == given[:, None, :]).mean(axis=2)
        avoided = ((self._shares >= _COMMON) & (among_given < _AVOIDED * self._shares)).sum(axis=0)
        return self.typical[avoided >= max(avoided.max(), 1)], float(np.mean(avoided == 0))

    def pull(self, codes: Codes, arm: int, amounts: Floats) -> None:
        """Add to the residuals that an arm has had in these contexts."""
        beliefs, codes = self._beliefs, np.ascontiguousarray(codes)
        context, amounts = beliefs.scratch.context, amounts.round(_DECIMALS)
        _pull(self._effects, self._terms, context, codes, arm, amounts, False)

    def shift(self, arm: int, log_odds: float) -> None:
        """Move an arm in every context alike."""
        context, root = self._beliefs.scratch.context, np.array([ROOT_TERM], np.int32)
        _pull(self._effects, root, context, self.typical[:1], arm, np.array([log_odds]), True)

    def excuse(self, residual: float) -> None:
        """More such residuals may come, to be taken back in turn. They must not alarm the level."""
        clock = self._effects.clock[0]
        clock["swing"] = max(clock["swing"], abs(round(residual, _DECIMALS)))

    def take_from_level(self, log_odds: float) -> None:
        """Move the base rate back towards where it began, but no further, and loosen it."""
        clock = self._effects.clock[0]
        moved = clock["level"] + clock["shift"]
        taken = np.clip(round(log_odds, _DECIMALS), min(moved, 0), max(moved, 0))
        clock["level"] -= taken
        clock["level_variance"] = max(clock["level_variance"], min(taken**2, _LOOSEST))


@kernel
def _pull(
    effects: Effects,
    terms: Int32s,
    context: Context,
    codes: Codes,
    arm: int,
    amounts: Floats,
    are_moves: bool,
) -> None:
    """With `are_moves`, each amount is how far the arm's own effect must move."""
    for i in range(len(codes)):
        read(effects, codes[i], context)
        for term in terms:
            key, _, multiplier = locate(effects, term, context)
            row = find(effects.row_pool, key) if multiplier != 0 else NONE
            block = NONE if row == NONE else find_block(effects, row, arm)
            if block == NONE:
                continue
            about, precision = effects.terms[term], effects.cells[block, PRECISION, arm % LANES]
            pull = amounts[i] * multiplier / about.weight
            if are_moves:
                pull *= 1 / about.variances[BY_ARM] + precision * about.weight
            effects.cells[block, PULL, arm % LANES] += pull
            effects.rows[row].pull += pull / (1 + about.settled_variance * precision)
