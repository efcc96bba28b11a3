"""A first, cheap pass over every cell: each bucket's traffic, and the best single arm."""

from typing import Any

import numpy as np

from betabucket_server.analysis.judging.comparison import Contest, bucket_contest
from betabucket_server.analysis.judging.contenders import TRIALS_PER_ARM, Contenders, too_new_arms
from betabucket_server.analysis.judging.overall import Edges, doubts_of_time, overall_leader
from betabucket_server.analysis.judging.worth import ValueSurvey
from betabucket_server.analysis.throttle import paced, steps, stored_cells
from betabucket_server.model.arrays.types import Flags, Floats, Ints
from betabucket_server.model.state.counts.planes import (
    PENDING,
    TRIALS,
    WEIGHED,
    WEIGHED_SUCCESSES,
    WEIGHED_TRIALS,
)
from betabucket_server.service.columns import Contexts
from betabucket_server.service.views.view import BanditView

_CELLS_OF_LISTED_BUCKETS = 10_000_000  # bounds the work where most arms are untried in most buckets


class Survey:
    """The arrays of buckets are in order of traffic, busiest first."""

    def __init__(self, view: BanditView, context: Contexts | None) -> None:
        known, self.tallied = view.bucket_keys()
        self._view, self._chosen = view, None if context is None else view.bucket_of(context)
        unseen = self._chosen is not None and self._chosen not in known
        keys = np.append(known, self._chosen or 0) if unseen else known
        totals, contenders = np.zeros((PENDING + 1, len(keys))), np.zeros(len(keys), np.int64)
        lengths, edges = stored_cells(view, keys), Edges(len(view.arms))
        left_out = np.zeros(len(view.arms), np.bool_)
        of_values = ValueSurvey(view, len(keys)) if view.values.decide else None
        for step in steps(lengths):
            block = view.cells(keys[step])
            totals[:, step] = [block.sums(plane) for plane in block.values]
            contending = Contenders(view, block)
            contenders[step] = contending.counts()
            left_out[block.arms[~contending.compared]] = True
            edges.add(block, totals[:, step])
            if of_values is not None:
                of_values.add(block, step)

        self.whole = totals.sum(axis=1)  # by plane
        starved = is_starved(totals[WEIGHED], self.whole, contenders)
        order = np.argsort(-totals[TRIALS] - totals[PENDING], kind="stable")
        self.keys, self.contenders, self.starved = keys[order], contenders[order], starved[order]
        self.totals = totals[:, order]  # [planes, buckets]
        self.costs = np.maximum(contenders, lengths)[order]  # about how many cells judging takes
        self.counted = order < len(known)  # Not a bucket that is here only for being asked about.
        traffic = self.totals[TRIALS] + self.totals[PENDING]
        self.shares = traffic / (traffic.sum() or 1.0)

        rates, variances = edges.rates()
        self.adjusted_rates = np.where(view.arms["trials"] > 0, rates, np.nan)
        too_new = too_new_arms(view)
        self.too_new = too_new | (left_out & view.active)  # in any bucket
        of_time, _ = doubts_of_time(view)
        adjusted, variances = self.adjusted_rates, variances + of_time
        self.total_values = self.adjusted_values = None
        if of_values is not None:
            values, variances = of_values.adjusted(of_time)
            adjusted = self.adjusted_values = np.where(np.isnan(adjusted), np.nan, values)
            self.total_values = of_values.totals[order]
        self.overall_leader, self.overall_settled = overall_leader(
            adjusted, variances, view.active & ~too_new
        )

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
    """Whether buckets have too few trials for each arm, or under one of the rarer outcome.

    `weighed` is their trials and successes after decay, and `whole` the bandit's sums.
    """
    trials, successes = weighed
    rate = whole[WEIGHED_SUCCESSES] / (whole[WEIGHED_TRIALS] or 1.0)
    rarer = np.maximum(np.minimum(successes, trials - successes), trials * min(rate, 1 - rate))
    needed = np.maximum(contenders, 1)
    return np.asarray((trials < TRIALS_PER_ARM * needed) | (rarer < needed))
