"""The evidence of cells under the learned prior, where a thin bucket leans on the whole bandit.

A thin bucket cannot see its base rate move, nor how little its fractional rewards vary. The bandit
can: with all buckets taken as one, an arm's successes and failures are each worth some multiple of
their count. A bucket with s of the rarer outcome takes those multiples for a share 1 / (1 + s / 10)
of its evidence, and its own for the rest.
"""

import numpy as np

from betabucket_server.model.arrays.grid import Piece
from betabucket_server.model.arrays.types import Floats, Int32s, Ints
from betabucket_server.model.state.counts.evidence import COIN_FLIPS, evidence_of
from betabucket_server.model.state.counts.planes import TRIALS, WEIGHED, WEIGHED_TRIALS

_SELF_RELIANT = 10.0
_NEXT_TO_NOTHING = 1e-6


def outcomes_of(counts: Floats) -> Floats:
    """From [trials, successes] to [successes, failures]."""
    return np.array([counts[1], np.maximum(counts[0] - counts[1], 0)])


def multiples_of(evidence: Floats, counts: Floats) -> Floats:
    """What one success and one failure are worth. Both arguments are [successes, failures]."""
    return (evidence + _NEXT_TO_NOTHING) / (counts + _NEXT_TO_NOTHING)


def multiples_by_arm(pooled: Piece, arms: int) -> Floats:
    """Return [success or failure, arms + 1]. The last is for any arm that came since."""
    multiples = np.ones((2, arms + 1))
    evidence = outcomes_of(np.array(evidence_of(pooled)))
    multiples[:, pooled.columns] = multiples_of(evidence, outcomes_of(pooled.values[WEIGHED]))
    return multiples


def shared_evidence(
    owners: Ints,
    arms: Ints | Int32s,
    values: Floats,
    own: Floats,
    multiples: Floats,
    discounted: bool,
) -> Floats:
    """Return the [trials, successes] of all the cells of some buckets, which `owners` index.

    `values` are the cells' planes, and `own` is their evidence by their own buckets' periods.
    """
    counts = outcomes_of(values[WEIGHED])
    rarer = np.minimum(np.bincount(owners, counts[0]), np.bincount(owners, counts[1]))
    leaning = (1 / (1 + rarer / _SELF_RELIANT))[owners]
    multiples = multiples.take(arms, axis=1, mode="clip")
    pooled, own = counts * multiples, outcomes_of(own) * _steadiness(values, multiples)
    blended = _no_harsher(own + leaning * (pooled - own), counts)
    successes, failures = blended * effective_share(values, discounted)
    return np.array([successes + failures, successes])


def _steadiness(values: Floats, multiples: Floats) -> Floats:
    """A cell's dispersion starts from that of a few coin flips. Start it from its arm's instead.

    That puts m times as many trials with the same scatter in their place, where m is 1 for clicks.
    """
    trials, steadier = values[WEIGHED_TRIALS], np.maximum(multiples.min(axis=0), 1)
    return np.asarray((trials + COIN_FLIPS * steadier) / (trials + COIN_FLIPS))


def _no_harsher(outcomes: Floats, counts: Floats) -> Floats:
    """Where time lowers an arm's rate, take away successes rather than add failures.

    A leader's early luck looks like a base rate that was higher then. Failures added on that ground
    would write off the arms that began badly, and nothing would come to correct them.
    """
    multiples = multiples_of(outcomes, counts)
    return np.asarray(outcomes / np.maximum(multiples[1] / np.maximum(multiples[0], 1), 1))


def effective_share(values: Floats, discounted: bool) -> Floats:
    """Σw / Σw²: decayed counts are as sure as (Σw)² / Σw² trials, which is more than their Σw.

    Under steady traffic Σw² / Σw = (1 + w₀) / 2, and the oldest weight w₀ is close to the square of
    the mean one. So the share is at most 2, and a cell that is no longer shown is still forgotten.
    Where position weights have `discounted` trials, the counts do not show the decay, and it is 1.
    """
    if discounted:
        return np.ones(values.shape[1])
    mean_weights = np.minimum(values[WEIGHED_TRIALS] / np.maximum(values[TRIALS], 1e-300), 1)
    return np.asarray(2 / (1 + mean_weights**2))
