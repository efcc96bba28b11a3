"""One fit of the learned prior to a bandit's cells. Buckets are known by their rows in the grid."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.grid import Piece
from betabucket_server.model.arrays.types import NO_INT32S, Floats, Int32s, Ints
from betabucket_server.model.priors import empirical_bayes
from betabucket_server.model.priors.effects import Effects
from betabucket_server.model.priors.fitted import ALPHA, BETA, WEIGHT, FittedPrior, Observations
from betabucket_server.model.priors.hierarchy import Model
from betabucket_server.model.priors.untempered import priors_of
from betabucket_server.model.state.counts.evidence import evidence_of
from betabucket_server.model.state.counts.planes import TALLY_KEY, WEIGHED
from betabucket_server.model.state.prior.shared_evidence import (
    multiples_by_arm,
    multiples_of,
    outcomes_of,
    shared_evidence,
)


class Fit(NamedTuple):
    for_choosing: FittedPrior
    untempered: Model
    multiples: Floats  # as `multiples_by_arm` gives them

    def priors(self, rows: Ints, owners: Ints, arms: Ints, evidence: Floats) -> Floats:
        """The untempered priors of all the cells of some rows, which `owners` index."""
        model = self.untempered
        buckets, members = _numbered_in(model.buckets, rows), _numbered_in(model.arms, arms)
        return priors_of(model, owners.astype(np.int32), buckets, members, *evidence)

    def forget_arms(self, arms: Ints) -> None:
        prior, known = self.for_choosing, arms[arms < len(self.for_choosing.arm_terms)]
        prior.arm_terms[known], self.multiples[:, known] = prior.newcomer, 1
        prior.shapes[ALPHA, np.isin(prior.arms, arms)] = 0
        _forget(self.untempered.arms, known)

    def forget_rows(self, rows: Ints) -> None:
        prior, known = self.for_choosing, rows[rows < len(self.for_choosing.bucket_lifts)]
        prior.bucket_lifts[known], prior.bucket_variances[known] = 1, 0
        for row in known:
            prior.shapes[ALPHA, prior.starts[row] : prior.starts[row + 1]] = 0
        _forget(self.untempered.buckets, known)


class Sample:
    """The cells to be fitted: their weighed counts, and the evidence that those are worth."""

    def __init__(self, pooled: Piece, pieces: Iterable[Piece], discounted: bool) -> None:
        self._pooled = pooled
        multiples = multiples_by_arm(pooled, int(pooled.columns.max(initial=-1)) + 1)
        lengths, arms, planes = [np.zeros(1, np.int64)], [NO_INT32S], [np.empty((4, 0))]
        for piece in pieces:
            owners, own = np.repeat(np.arange(len(piece.keys)), piece.lengths), evidence_of(piece)
            evidence = shared_evidence(
                owners, piece.columns, piece.values, np.array(own), multiples, discounted
            )
            is_cell = piece.cell_keys() < TALLY_KEY
            lengths.append(np.where(piece.keys < TALLY_KEY, piece.lengths, 0))
            arms.append(piece.columns[is_cell])
            planes.append(np.concatenate([evidence, piece.values[WEIGHED]]).compress(is_cell, 1))
        self._starts, self._arms = np.cumsum(np.concatenate(lengths)), np.concatenate(arms)
        self._evidence, self._counts = np.split(np.concatenate(planes, axis=1), 2)

    def fit(self, own_priors: Floats) -> Fit:
        """`own_priors` is [α or β, arms], with 0 for an arm that has none.

        Selection adds a cell's counts to its shapes. For the sum to be the prior plus the evidence,
        the counts get the greatest weight that overshoots nothing, and the shapes take the rest.
        """
        arm_count, (trials, successes) = own_priors.shape[1], self._evidence
        observations = Observations(self._starts, self._arms, trials, successes, arm_count)
        prior, untempered = empirical_bayes.fit(observations)
        shapes, has_own = prior.shapes[ALPHA : BETA + 1], own_priors[0, self._arms] > 0
        shapes[:, has_own] = own_priors[:, self._arms[has_own]]
        evidence, counts = outcomes_of(self._evidence), outcomes_of(self._counts)
        prior.shapes[WEIGHT] = weights = multiples_of(evidence, counts).min(axis=0)
        shapes += np.maximum(evidence - weights * counts, 0)
        return Fit(prior, untempered, multiples_by_arm(self._pooled, arm_count))


def _numbered_in(effects: Effects, members: Ints) -> Int32s:
    """The last member stands for any that the fit did not know."""
    last = len(effects.factors) - 1
    return np.where(members < 0, last, np.minimum(members, last)).astype(np.int32)


def _forget(effects: Effects, members: Ints) -> None:
    effects.factors[members], effects.added[members], effects.totals[members] = effects.mean, 0, 0
