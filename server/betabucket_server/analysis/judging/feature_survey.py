"""The first pass over a bandit with `Features`: what matters, and which values to judge.

It offers what `Survey` does, with a bucket for each common value. Rates come from the model,
averaged over the traffic, since an arm's own counts reflect where it was shown.
"""

from typing import Any

import numpy as np

from betabucket.v1.analysis_service_pb2 import FeatureFigures
from betabucket_server.analysis.judging.comparison import CELLS_LISTED, Contest
from betabucket_server.analysis.judging.contenders import too_new_arms
from betabucket_server.analysis.judging.feature_worth import FeatureWorth
from betabucket_server.analysis.judging.overall import doubts_of_time, overall_leader
from betabucket_server.analysis.judging.survey import is_starved
from betabucket_server.analysis.judging.values import (
    EVERYONE,
    Audience,
    asked_audience,
    common_audiences,
    distinctly_labelled,
)
from betabucket_server.analysis.throttle import give_way, paced
from betabucket_server.model.arrays.types import Floats, Ints
from betabucket_server.model.priors.features import insight
from betabucket_server.model.priors.features.traffic import COMMON_TRIALS
from betabucket_server.model.state.counts.planes import PENDING, TRIALS, WEIGHED
from betabucket_server.service.columns import Contexts
from betabucket_server.service.views.view import BanditView, Block

MOST_ARMS = 1000
ARMS_FOR_IMPORTANCE = 100
MOST_VALUES = 1000
# Averaging for one value costs about (this + arms) for each feature, out of a budget for them all.
_COST_OF_A_FEATURE, _BUDGET = 100, 2_000_000
# The mix of an audience's other features is known as if from this share of its trials.
_SAMPLED = 0.25
_MATTERS_BY_VALUE = 0.05  # the importance at which the feature that tells values apart matters


class FeatureSurvey:
    """The arrays of buckets are in the order that values are chosen in, then the context's."""

    def __init__(self, view: BanditView, context: Contexts | None) -> None:
        self._view, self._model = view, view.features(context)
        keys, self.tallied = view.bucket_keys()
        self.whole = view.cells(keys).values.sum(axis=1)
        self.too_new, arms = too_new_arms(view), np.flatnonzero(view.exists)
        arms = arms[np.lexsort((-view.arms["trials"][arms], ~view.active[arms]))][:MOST_ARMS]
        self._arms, pool = np.sort(arms), arms[view.active[arms]]
        self.arms_left_out = len(view.pool) - len(pool)
        _, self._doubts_of_time = doubts_of_time(view)

        self._worth = FeatureWorth(view, self._arms) if view.values.decide else None
        self.features = self._rank_features(np.sort(pool[:ARMS_FOR_IMPORTANCE]))
        self._audiences, self._chosen = self._choose_audiences(len(pool))
        count = len(self._audiences)
        self.keys, self.contenders = np.arange(count), np.full(count, len(pool))
        self.costs = self.contenders
        self.counted = self.keys < sum(each.judged_values for each in self.features)
        self.complete = not self.arms_left_out and all(
            each.judged_values == each.common_values for each in self.features
        )
        self.totals = np.full((PENDING + 1, count), np.nan)
        self.totals[TRIALS] = [each.trials for each in self._audiences]
        self.shares = np.minimum(self.totals[TRIALS] / (self.whole[TRIALS] or 1), 1)
        support = np.array([each.support for each in self._audiences]) / (self.whole[TRIALS] or 1)
        weighed = np.outer(self.whole[WEIGHED], support.clip(max=1))
        self.starved = is_starved(weighed, self.whole, self.contenders)

        alphas, betas, _, _ = self._shapes(EVERYONE, self._arms)
        rates, variances = np.full((2, len(view.arms)), np.nan)
        rates[self._arms] = alphas / (alphas + betas)
        variances[self._arms] = rates[self._arms] * (1 - rates[self._arms]) / (alphas + betas + 1)
        self.adjusted_rates = np.where(view.arms["trials"] > 0, rates, np.nan)
        adjusted = self.adjusted_rates
        self.total_values = self.adjusted_values = None
        if self._worth is not None:
            means, doubts = np.full((2, len(view.arms)), np.nan)
            means[self._arms], doubts[self._arms] = self._worth.of_audience({}, self._arms)
            adjusted = self.adjusted_values = adjusted * means
            variances = variances * means**2 * (1 + doubts) + adjusted**2 * doubts
        self.overall_leader, self.overall_settled = overall_leader(
            adjusted, variances, view.active & ~self.too_new
        )

    def _rank_features(self, arms: Ints) -> list[FeatureFigures]:
        names = {slot: name for name, slot in self._model.slots.items()}
        features = {slot: FeatureFigures(name=name) for slot, name in names.items()}
        worths = None if self._worth is None else self._worth.of_contexts
        for each in insight.importances(self._model.estimator, arms, self._view.age, worths):
            features[each.slot].importance = max(each.importance, 0.0)
            features[each.slot].matters = each.matters
            if self._worth is not None and self._worth.slot == each.slot:
                features[each.slot].matters |= each.importance >= _MATTERS_BY_VALUE
        return sorted(features.values(), key=lambda each: (-each.importance, each.name))

    def _choose_audiences(self, arms: int) -> tuple[list[Audience], int | None]:
        """Take the values of features that matter, then the others, the busiest first."""
        model, features = self._model, {each.name: each for each in self.features}
        affordable = _BUDGET // (len(features) * (_COST_OF_A_FEATURE + arms))
        most = min(MOST_VALUES, CELLS_LISTED // max(arms, 1), affordable)
        common, candidates = {}, []
        for name, feature in paced(features.items(), 1):
            own = common_audiences(model, name)
            feature.common_values = len(own)
            if name in (model.asked or ()):
                common[name] = own
            candidates += [(feature, each) for each in own]
            candidates.sort(key=lambda pair: (not pair[0].matters, -pair[1].support))
            del candidates[most:]
        for feature, _ in candidates:
            feature.judged_values += 1
        audiences = list(distinctly_labelled([each for _, each in candidates]))
        if model.asked is None:
            return audiences, None
        asked = asked_audience(model, model.asked, common)
        same = (i for i, each in enumerate(audiences) if each.given is asked.given)
        place = next(same, len(audiences))
        audiences[place : place + 1] = [asked]
        return audiences, place

    def listed(self, most: int) -> Ints:
        """The first values to be chosen, by feature. A number's ranges are in order."""
        if self._chosen is not None:
            return np.array([self._chosen])
        ranks: dict[str | None, int] = {each.name: i for i, each in enumerate(self.features)}

        def order(place: int) -> tuple[int, int]:
            return ranks[self._audiences[place].feature], self._audiences[place].rank

        return np.array(sorted(self.keys[:most].tolist(), key=order), np.int64)

    def identities(self, places: Ints) -> list[dict[str, Any]]:
        audiences = (self._audiences[place] for place in places)
        return [{"segment": a.label, "feature": a.feature, "value": a.value} for a in audiences]

    def contest(self, places: Ints, every_arm: bool) -> Contest:
        """No cell has counts. Its evidence is the trials and successes that its Beta is worth."""
        view, audiences = self._view, [self._audiences[place] for place in places]
        arms = self._arms if every_arm else self._arms[view.active[self._arms]]
        alphas, betas, *of_rates = np.hstack([self._shapes(each, arms) for each in audiences])
        values = np.full((PENDING + 1, len(alphas)), np.nan)
        evidence = np.array([alphas + betas, alphas, np.zeros(len(alphas))])
        owners = np.repeat(np.arange(len(places)), len(arms))
        block = Block(places, owners, np.tile(arms, len(places)), values, evidence)
        labels = [each.label for each in audiences]
        compared = (view.active & ~self.too_new)[block.arms]
        of_values = None
        if self._worth is not None:
            of_values = np.hstack([self._worth.of_audience(each.given, arms) for each in audiences])
        rates = of_rates[0], of_rates[1]
        return Contest(view, block, compared, (alphas, betas), labels, True, rates, of_values)

    def _shapes(self, audience: Audience, arms: Ints) -> Floats:
        """The α and β by which the arms are compared, and then those of their rates."""
        give_way()
        found = insight.rates(self._model.estimator, audience.given, arms, self._view.age)
        of_the_mix = found.spreads / (_SAMPLED * max(audience.support, COMMON_TRIALS))
        # The log-odds of a Beta have the variance 1/α + 1/β.
        shapes = np.array([1 / (1 - found.means), 1 / found.means])
        compared = found.own_variances + self._doubts_of_time[arms]
        return np.vstack([shapes / compared, shapes / (found.variances + of_the_mix)])
