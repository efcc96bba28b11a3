"""The mean values of arms for audiences, under `Features`."""

import numpy as np

from betabucket_server.analysis.judging.worth import estimates, of_arms
from betabucket_server.model.arrays.types import Codes, Floats, Ints
from betabucket_server.model.priors.features.codes import Layout
from betabucket_server.model.state.values.by_feature import class_keys, keys_of_slot
from betabucket_server.model.state.values.sums import REWARDS, WEIGHED
from betabucket_server.service.views.view import BanditView

# An audience's mix of classes is known only for all arms together. An arm's own is taken to move
# its mean by this share of the variance between its classes.
_DOUBT_OF_THE_MIX = 0.1


class FeatureWorth:
    """Of some arms, in order of their numbers. Where no feature tells, there is a single class."""

    def __init__(self, view: BanditView, arms: Ints) -> None:
        self._arms, self._feature = arms, view.values.telling_feature()
        self.slot = None if self._feature is None else self._feature.slots[0]
        self._means, self._doubts = np.array(of_arms(view)[:2])[:, None, arms]
        self._shares = np.ones(1)
        if self.slot is not None:
            self._keys = keys_of_slot(self.slot)
            keys, columns = np.repeat(self._keys, len(arms)), np.tile(arms, len(self._keys))
            sums, shape = view.values.of_cells(keys, columns)[WEIGHED], (-1, len(arms))
            self._means, self._doubts = estimates(view, sums, columns).reshape(2, *shape)
            rewards = sums[REWARDS].reshape(shape).sum(axis=1) + 1e-300
            self._shares = rewards / rewards.sum()

    def of_audience(self, given: dict[int, Codes], arms: Ints) -> Floats:
        """Return [mean, doubt] for each arm: those of the audience's classes, mixed."""
        shares, places = self._shares, np.searchsorted(self._arms, arms)
        if self.slot is not None and self.slot in given:
            classes = self._classes(given[self.slot])
            shares = np.bincount(classes, minlength=len(shares)) / len(classes)
        by_class, doubts = self._means[:, places], self._doubts[:, places]
        means = shares @ by_class
        variances = shares**2 @ (by_class**2 * doubts)
        variances += _DOUBT_OF_THE_MIX * (shares @ (by_class - means) ** 2)
        return np.array([means, variances / means**2])

    def of_contexts(self, layout: Layout, contexts: Codes, arms: Ints) -> Floats:
        """The means, for [contexts, arms]."""
        classes = np.zeros(1, np.int64)
        if self.slot is not None and self.slot in layout.slots:
            classes = self._classes(contexts[:, layout.slots.index(self.slot)])
        return np.asarray(self._means[classes][:, np.searchsorted(self._arms, arms)])

    def _classes(self, codes: Codes) -> Ints:
        assert self._feature is not None
        return np.asarray(class_keys(self._feature, codes[:, None])[:, 0] - self._keys[0])
