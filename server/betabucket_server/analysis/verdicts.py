"""Which buckets have a winner, judged so that chance alone seldom makes one.

Among thousands of buckets with no real differences, hundreds can have an arm that is "95% likely to
be best", and a prior far from the truth can make a thin arm look certain. So a winner must pass two
screens, each over all the buckets: one of its posterior, and one of the counts without the prior.
"""

import numpy as np
from scipy.special import ndtr, rel_entr

from betabucket_server.analysis.comparison import Contest
from betabucket_server.model.arrays.types import Flags, Floats, Ints

# Thompson sampling drops an arm while it is unlucky, which makes a small p-value up to four times
# as common as it should be. This level therefore gives about 2% of false alarms.
FALSE_ALARMS = 0.005
_DOUBT = 0.05  # the most chance of not being best that a winner may have


class Verdicts:
    """Gathers each bucket's leader, and the p-values of its lead."""

    def __init__(self, buckets: int, overall_leader: int | None) -> None:
        self._overall = -1 if overall_leader is None else overall_leader
        self.leaders: Ints = np.full(buckets, -1)
        self.chances, self.losses = np.full((2, buckets), np.nan)
        self._against_the_rest, self._against_overall = np.ones((2, buckets))
        self._has_overall = np.zeros(buckets, np.bool_)

    def add(self, places: Ints, contest: Contest) -> None:
        block, cells = contest.block, contest.leaders()
        owners = block.owners[cells]
        places = places[owners]
        self.leaders[places] = block.arms[cells]
        self.chances[places], self.losses[places] = contest.chances[cells], contest.losses[cells]

        evidence = block.evidence[:2]

        def evidence_of(chosen: Flags) -> Floats:
            return np.array([block.sums(plane * chosen)[owners] for plane in evidence])

        own, arms = evidence[:, cells], block.sums(contest.compared)[owners]
        self._against_the_rest[places] = arms * p_value(own, evidence_of(contest.compared) - own)
        overall = evidence_of(contest.compared & (block.arms == self._overall))
        self._has_overall[places] = overall[0] > 0
        self._against_overall[places] = arms * p_value(own, overall)

    def likely(self, among: Flags) -> int:
        """How many of these buckets have a leader that its posterior alone would call a winner."""
        return int(np.count_nonzero(self.chances[among] >= 1 - _DOUBT))

    def conclude(self, judged: Flags) -> None:
        """Find the buckets that have a winner, and those where it beats the overall leader."""
        settled, differing = np.zeros((2, len(judged)), np.bool_)
        settled[judged] = screen(self._against_the_rest[judged], FALSE_ALARMS)
        settled[judged] &= screen(np.nan_to_num(1 - self.chances[judged], nan=1), _DOUBT)
        differing[judged] = screen(self._against_overall[judged], FALSE_ALARMS / 2)
        self.settled: Flags = settled
        self.differing = (settled | differing) & self._has_overall & (self.leaders != self._overall)


def p_value(first: Floats, second: Floats) -> Floats:
    """One-sided, that `first` has no higher a rate than `second`. Each is [trials, successes].

    A likelihood-ratio test with a continuity correction, which holds up for rare rewards.
    """
    (n1, s1), (n2, s2) = first, np.maximum(second, 0)
    n, s = n1 + n2 + 1e-300, s1 + s2
    excess = np.maximum(s1 - n1 * s / n - 0.5, 0)
    expected = np.array([n1 * s, n1 * (n - s), n2 * s, n2 * (n - s)]).clip(0) / n
    observed = (expected + np.outer([1, -1, -1, 1], excess)).clip(0)
    deviance = 2 * rel_entr(observed, expected).sum(axis=0)
    return np.where(excess > 0, ndtr(-np.sqrt(deviance.clip(0))), 1.0)


def screen(p_values: Floats, level: float) -> Flags:
    """Benjamini and Hochberg's rule: about `level` of those that pass, at most, pass by chance."""
    ordered = np.sort(p_values)
    passing = ordered[ordered * len(ordered) <= level * np.arange(1, len(ordered) + 1)]
    return np.asarray(p_values <= passing.max(initial=-1.0))
