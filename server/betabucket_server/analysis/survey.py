"""A first, cheap pass over every cell: each bucket's traffic, and the best single arm."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from betabucket_server.analysis.comparison import Contest, bucket_contest
from betabucket_server.analysis.contenders import count_contenders
from betabucket_server.analysis.throttle import paced, steps, stored_cells
from betabucket_server.analysis.verdicts import FALSE_ALARMS
from betabucket_server.model.arrays.types import Flags, Floats, Ints
from betabucket_server.model.state.planes import (
    PENDING,
    TRIALS,
    WEIGHED,
    WEIGHED_SUCCESSES,
    WEIGHED_TRIALS,
)
from betabucket_server.service.columns import Contexts
from betabucket_server.service.view import BanditView, Block

# A bucket is starved until it has, for each arm, this many trials and one of the rarer outcome.
TRIALS_PER_ARM = 10
_PULL = 2  # towards a bucket's rate, worth about this many of the rarer outcome
_CELLS_OF_LISTED_BUCKETS = 10_000_000  # bounds the work where most arms are untried in most buckets


class Survey:
    """The arrays of buckets are in order of traffic, busiest first."""

    def __init__(self, view: BanditView, context: Contexts | None) -> None:
        known, self.tallied = view.bucket_keys()
        self._view, self._chosen = view, None if context is None else view.bucket_of(context)
        unseen = self._chosen is not None and self._chosen not in known
        keys = np.append(known, self._chosen or 0) if unseen else known
        totals, contenders = np.zeros((PENDING + 1, len(keys))), np.zeros(len(keys), np.int64)
        lengths, edges = stored_cells(view, keys), np.zeros((3, len(view.arms)))
        for step in steps(lengths):
            block = view.cells(keys[step])
            totals[:, step] = [block.sums(plane) for plane in block.values]
            contenders[step] = count_contenders(view, block)
            _add_edges(edges, block, totals[:, step])

        self.whole = totals.sum(axis=1)  # by plane
        weight = self.whole[WEIGHED_TRIALS] or 1.0
        rate = self.whole[WEIGHED_SUCCESSES] / weight
        starved = is_starved(totals[WEIGHED], self.whole, contenders)
        order = np.argsort(-totals[TRIALS] - totals[PENDING], kind="stable")
        self.keys, self.contenders, self.starved = keys[order], contenders[order], starved[order]
        self.totals = totals[:, order]  # [planes, buckets]
        self.costs = np.maximum(contenders, lengths)[order]  # about how many cells judging takes
        self.counted = order < len(known)  # Not a bucket that is here only for being asked about.
        traffic = self.totals[TRIALS] + self.totals[PENDING]
        self.shares = traffic / (traffic.sum() or 1.0)

        edge, variance, doubt = edges
        rates = np.where(view.arms["trials"] > 0, np.clip(rate + edge / weight, 0, 1), np.nan)
        self.adjusted_rates, variances = rates, (variance + doubt) / weight**2  # by arm
        self.overall_leader, self.overall_settled = overall_leader(view, rates, variances)

    def listed(self, most: int) -> Ints:
        """The places of the buckets to return."""
        if self._chosen is not None:
            return np.flatnonzero(self.keys == self._chosen)
        affordable = int(np.searchsorted(np.cumsum(self.costs), _CELLS_OF_LISTED_BUCKETS)) + 1
        return np.arange(min(most, affordable, len(self.keys)))

    def identities(self, places: Ints) -> list[dict[str, Any]]:
        """The fields of `BucketFigures` that say which buckets these are."""
        keys, samples = self.keys[places], self._view.context_samples
        if (names := self._view.segments(keys)) is not None:
            return [{"segment": name} for name in names]
        return [{"hash_bucket": key, "contexts": samples(key)} for key in paced(keys.tolist(), 256)]

    def contest(self, places: Ints, every_arm: bool) -> Contest:
        return bucket_contest(self._view, self.keys[places], every_arm)


def is_starved(weighed: Floats, whole: Floats, contenders: Ints) -> Flags:
    """`weighed` is the buckets' trials and successes after decay, and `whole` the bandit's sums."""
    trials, successes = weighed
    rate = whole[WEIGHED_SUCCESSES] / (whole[WEIGHED_TRIALS] or 1.0)
    rarer = np.maximum(np.minimum(successes, trials - successes), trials * min(rate, 1 - rate))
    needed = np.maximum(contenders, 1)
    return np.asarray((trials < TRIALS_PER_ARM * needed) | (rarer < needed))


def _add_edges(edges: Floats, block: Block, totals: Floats) -> None:
    """Add each arm's edge over its buckets' own rates, weighted by their traffic, and its variance.

    Pooled counts would crown whichever arm is served where rewards are easy. A thin cell is pulled
    towards its bucket's rate. The third row is the doubt that this leaves in the arm's weightiest
    cell; without it, one lucky click at a rate of 1% would be ten standard errors.
    """
    traffic = totals[WEIGHED_TRIALS]
    rates = totals[WEIGHED_SUCCESSES] / np.maximum(traffic, 1e-300)
    rate, spread = rates[block.owners], (rates * (1 - rates))[block.owners]
    trials, successes = block.values[WEIGHED_TRIALS], block.values[WEIGHED_SUCCESSES]
    weights = traffic[block.owners] * spread / (trials * spread + _PULL)
    np.add.at(edges[0], block.arms, weights * (successes - trials * rate))
    np.add.at(edges[1], block.arms, weights**2 * trials * spread)
    np.maximum.at(edges[2], block.arms, weights**2 * _PULL)


def overall_leader(view: BanditView, rates: Floats, variances: Floats) -> tuple[int | None, bool]:
    arms = np.flatnonzero(view.active & ~np.isnan(rates))
    if not len(arms):
        return None, False
    leader = int(arms[np.argmax(rates[arms])])
    rivals = arms[arms != leader]
    errors = np.sqrt(variances[leader] + variances[rivals] + 1e-300)
    closest = ndtr((rates[rivals] - rates[leader]) / errors).max(initial=0.0)
    all_tried = len(arms) == np.count_nonzero(view.active)
    return leader, bool(all_tried and len(rivals) and len(arms) * closest < FALSE_ALARMS / 4)
