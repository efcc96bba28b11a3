"""Whether a fixed prior suits the cells, and which one would.

A prior describes a typical cell. The overall rate does not: it is that of the arms and buckets
that have the traffic. So the prior is compared with the Beta that makes the cells' counts
likeliest, which does not depend on how the traffic was shared out.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import betainc, betaln, expit, logit

from betabucket_server.analysis.throttle import give_way, stored_cells
from betabucket_server.model.arrays.types import Floats
from betabucket_server.model.settings import Prior
from betabucket_server.model.state.counts.planes import WEIGHED
from betabucket_server.service.views.view import BanditView

_CELLS_READ, _CELLS_FITTED = 8192, 1000
_MOST_OUTCOMES = 2  # of the rarer kind, that a suggested prior is worth
_LEAST_EVIDENCE = 6  # the log of a likelihood ratio
_LEAST_PULL = 0.1


class Suggestion(NamedTuple):
    mean: float
    strength: float

    @property
    def shapes(self) -> tuple[float, float]:
        return self.mean * self.strength, (1 - self.mean) * self.strength


def better_prior(view: BanditView, prior: Prior) -> Suggestion | None:
    """One that is far from `prior`, fits credibly better, and would still change the estimates."""
    trials, successes = _some_cells(view)
    if not 0 < successes.sum() < trials.sum():
        return None

    def likelihood(alpha: float, beta: float) -> float:
        """The log of the beta-binomial's, less a constant."""
        each = betaln(alpha + successes, beta + trials - successes) - betaln(alpha, beta)
        return float(each.sum())

    def estimates(alpha: float, beta: float) -> Floats:
        return np.asarray((alpha + successes) / (alpha + beta + trials))

    start = [logit(successes.sum() / trials.sum()), 0.0]
    options = {"xatol": 0.02, "fatol": 0.05, "initial_simplex": start + np.eye(3, 2)}
    fit = minimize(
        lambda at: -likelihood(*_beta_at(at).shapes), start, method="Nelder-Mead", options=options
    )
    best = _beta_at(fit.x)

    distance = abs(logit(prior.alpha / (prior.alpha + prior.beta)) - logit(best.mean))
    ruled_out = not 0.005 < betainc(prior.alpha, prior.beta, best.mean) < 0.995
    far = distance > math.log(1.5 if ruled_out else 5)
    credible = likelihood(*best.shapes) - likelihood(prior.alpha, prior.beta) > _LEAST_EVIDENCE
    theirs, ours = estimates(prior.alpha, prior.beta), estimates(*best.shapes)
    pull = np.average(abs(theirs - ours), weights=trials)
    matters = pull > _LEAST_PULL * np.average(np.minimum(ours, 1 - ours), weights=trials)
    return best if far and credible and matters else None


def _beta_at(point: Floats) -> Suggestion:
    """From a mean's log-odds and a strength's. A firm prior would stop good arms being found."""
    mean, firmness = expit(point.clip(-30, 30)).tolist()
    return Suggestion(mean, firmness * _MOST_OUTCOMES / min(mean, 1 - mean))


def _some_cells(view: BanditView) -> Floats:
    """The trials and successes, after decay, of an even sample of the cells that use the prior."""
    keys = np.random.default_rng(0).permutation(view.bucket_keys()[0])[:_CELLS_READ]
    count = int(np.searchsorted(np.cumsum(stored_cells(view, keys)), _CELLS_READ)) + 1
    block = view.cells(keys[:count])
    give_way()
    counts = block.values[WEIGHED][:, view.arms["alpha"][block.arms] == 0]
    return np.random.default_rng(0).permutation(counts[:, counts[0] > 0], axis=1)[:, :_CELLS_FITTED]
