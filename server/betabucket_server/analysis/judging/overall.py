"""The rate that each arm would have if every bucket were shown it, and the best single arm.

Pooled counts would crown whichever arm is served where rewards are easy. So each cell is held
against its bucket's rate r: it has x = successes − n·r, with the information E = n·r·(1 − r). An
arm's edge in a bucket, on the log-odds, is its usual edge d plus a part of the variance 1/κ:

    d = Σ x/(E + κ) / Σ E/(E + κ)          edge in a bucket = (x + κ·d) / (E + κ)

Where it has hardly been shown, it is thus taken to do as it does elsewhere. To take the bucket's
rate there would lend it the results of the bucket's best arm.
"""

import numpy as np
from scipy.special import ndtr

from betabucket_server.analysis.judging.significance import FALSE_ALARMS
from betabucket_server.model.arrays.types import Flags, Floats
from betabucket_server.model.state.counts.planes import WEIGHED, WEIGHED_SUCCESSES, WEIGHED_TRIALS
from betabucket_server.service.views.view import BanditView, Block

_KAPPA = 4.0
_FEWEST_TRIALS = 1e-100  # Decay can leave so few that their square is 0.
_PULL = 2.0  # of an arm's usual edge towards a typical arm's, in outcomes of the rarer kind


class Edges:
    """Sums by arm. A bucket's *mass* is its trials × r·(1 − r): what an edge there is worth."""

    def __init__(self, arms: int) -> None:
        self._scores, self._weights, self._own, self._seen, self._doubts = np.zeros((5, arms))
        self._trials = self._successes = self._mass = self._squared_mass = 0.0

    def add(self, block: Block, totals: Floats) -> None:
        traffic, rewards = totals[WEIGHED_TRIALS], totals[WEIGHED_SUCCESSES]
        rates = rewards / np.maximum(traffic, 1e-300)
        masses = rewards * (1 - rates)
        self._trials += traffic.sum()
        self._successes += rewards.sum()
        self._mass += masses.sum()
        self._squared_mass += (masses**2).sum()

        rate, mass, (trials, successes, _) = (
            rates[block.owners],
            masses[block.owners],
            block.evidence,
        )
        information = trials * rate * (1 - rate)
        score = (successes - trials * rate) / (information + _KAPPA)
        weight = information / (information + _KAPPA)
        for sums, amounts in (
            (self._scores, score),
            (self._weights, weight),
            (self._own, mass * score),
            (self._seen, mass * weight),
            (self._doubts, mass**2 * weight),
        ):
            sums += np.bincount(block.arms, amounts, len(sums))

    def rates(self) -> tuple[Floats, Floats]:
        """Each arm's rate over all the traffic, and its variance."""
        precisions = _KAPPA * self._weights
        shares = precisions / (precisions + _PULL)
        typical = (_KAPPA * self._scores / (precisions + _PULL)).sum() / (shares.sum() + 1)
        usual = (_KAPPA * self._scores + _PULL * typical) / (precisions + _PULL)
        unseen, trials = self._mass - self._seen, max(self._trials, _FEWEST_TRIALS)
        rates = (self._successes + self._own + usual * unseen) / trials
        by_bucket = np.maximum(self._squared_mass - self._doubts, 0) / _KAPPA
        return rates.clip(0, 1), (by_bucket + unseen**2 / (precisions + _PULL)) / trials**2


def doubts_of_time(view: BanditView) -> tuple[Floats, Floats]:
    """For each arm, the variance that a moving base rate may add to its rate, and to its log-odds.

    It is from all the traffic, which shows moves that thin buckets and a model's level miss.
    """
    block, (doubts, of_log_odds) = view.pooled(), np.zeros((2, len(view.arms)))
    plain, compared = (
        (successes + 0.5) / (trials + 1)
        for trials, successes in (block.values[WEIGHED], block.evidence[:2])
    )
    lost = 1 / (block.evidence[0] + 1) - 1 / (block.values[WEIGHED_TRIALS] + 1)
    doubts[block.arms] = (plain - compared) ** 2 + plain * (1 - plain) * lost.clip(0)
    of_log_odds[block.arms] = doubts[block.arms] / (plain * (1 - plain)) ** 2
    return doubts, of_log_odds


def overall_leader(rates: Floats, variances: Floats, compared: Flags) -> tuple[int | None, bool]:
    """The best of the arms compared, and whether it is credibly ahead of each."""
    arms = np.flatnonzero(compared & ~np.isnan(rates))
    if not len(arms):
        return None, False
    leader = int(arms[np.argmax(rates[arms])])
    rivals = arms[arms != leader]
    errors = np.sqrt(variances[leader] + variances[rivals] + 1e-300)
    closest = ndtr((rates[rivals] - rates[leader]) / errors).max(initial=0.0)
    all_tried = len(arms) == np.count_nonzero(compared)
    # Many buckets go on testing an arm that is behind overall, which gives chance more tries.
    return leader, bool(all_tried and len(rivals) and closest < FALSE_ALARMS / 10)
