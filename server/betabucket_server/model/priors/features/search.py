"""Chooses which combinations of features to try. There are too many to keep them all.

A combination on trial is a term with no variance: it gathers evidence and changes no prediction.
A refit switches it on if the evidence is strong. If it stays off, it makes way for another.
"""

import numpy as np

from betabucket_server.model.arrays.types import Floats, Ints, Records
from betabucket_server.model.priors.features.tables import (
    BY_ARM,
    COARSE,
    COARSE_BINS,
    FINE,
    FINE_BINS,
    JOINT,
    MEMBERS,
    NAMED,
    UNUSED,
)

Members = tuple[tuple[int, int], ...]  # (feature, bins), in order
ON_TRIAL = 24
PROMISING = 8  # of those, which stay on past their turn
MOST_JOINTS = 64
MOST_BINS = 64
SHORTEST_TRIAL, LONGEST_TRIAL = 500, 200_000  # steps


def members_of(term: Records) -> Members:
    size = term["size"]
    return tuple(zip(term["features"][:size].tolist(), term["bins"][:size].tolist(), strict=True))


def _on_trial(terms: Records) -> Ints:
    return np.flatnonzero((terms["kind"] == JOINT) & ~terms["variances"].any(axis=1))


def failed(terms: Records, steps: int) -> Ints:
    """Return the combinations that have had their turn, if others may be waiting for one."""
    trying = _on_trial(terms)
    if len(trying) < ON_TRIAL and np.count_nonzero(terms["kind"] == JOINT) < MOST_JOINTS:
        return trying[:0]
    turn = min(max(steps // 32, SHORTEST_TRIAL), LONGEST_TRIAL)
    weakest = trying[np.argsort(terms["chances"][trying, BY_ARM], kind="stable")[:-PROMISING]]
    done: Ints = weakest[steps - terms["born"][weakest] >= turn]
    return done


def _drawn(weights: Floats, bits: np.random.PCG64, count: int) -> Ints:
    """Draw places by weight. The raw stream of PCG64 is the same in every release of NumPy."""
    ends = np.cumsum(weights)
    points: Floats = (bits.random_raw(count) >> 11) * 2.0**-53 * ends[-1]
    return np.searchsorted(ends, points)


def proposals(terms: Records, steps: int) -> list[Members]:
    """Cross a term with a feature, favouring those that have large effects and few values.

    A number that is crossed with itself is cut finer.
    """
    kinds = terms["kind"]
    room = min(ON_TRIAL - len(_on_trial(terms)), MOST_JOINTS - int((kinds == JOINT).sum()))
    singles = np.flatnonzero((kinds == NAMED) | (kinds == COARSE))
    if room <= 0 or len(singles) == 0:
        return []
    sizes = np.sqrt(terms["variances"][:, BY_ARM])
    strengths = np.zeros(terms["features"].max() + 1)
    alone = (terms["size"] == 1) & (kinds != UNUSED)
    np.add.at(strengths, terms["features"][alone, 0], sizes[alone])
    sizes[singles] = strengths[terms["features"][singles, 0]] + 0.05
    weights = sizes / np.sqrt(np.maximum(terms["rows"], 4))
    parents = np.concatenate([singles, np.flatnonzero((kinds == FINE) | (kinds == JOINT))])

    bits, chosen = np.random.PCG64(steps), []
    known = {members_of(term) for term in terms[kinds == JOINT]}
    lefts = parents[_drawn(weights[parents], bits, 4 * ON_TRIAL)]
    rights = singles[_drawn(weights[singles], bits, 4 * ON_TRIAL)]
    for left, right in zip(lefts, rights, strict=True):
        crossed, ((feature, bins),) = dict(members_of(terms[left])), members_of(terms[right])
        crossed[feature] = crossed[feature] * COARSE_BINS if feature in crossed else bins
        members = tuple(sorted(crossed.items()))
        fresh = members not in known and (len(members) > 1 or crossed[feature] > FINE_BINS)
        if fresh and len(members) <= MEMBERS and crossed[feature] <= MOST_BINS:
            known.add(members)
            chosen.append(members)
            if len(chosen) == room:
                break
    return chosen
