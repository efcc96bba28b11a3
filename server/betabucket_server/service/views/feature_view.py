"""What analysis may know of a bandit's `Features`: a copy of the model, to be read with no lock."""

import copy

import numpy as np

from betabucket_server.model.state.bandit import Bandit
from betabucket_server.model.state.features.feature_state import FeatureState
from betabucket_server.service.columns import Contexts, locate
from betabucket_server.service.journaling.guard import Guard


class FeatureView:
    def __init__(self, guard: Guard, context: Contexts | None) -> None:
        with guard as (bandit, _):
            effects = _features(bandit).estimator.effects
        # Getting fresh memory is most of the cost of a copy, so that is done without the lock.
        pairs = [(each, np.ones_like(each)) for each in effects if isinstance(each, np.ndarray)]
        with guard as (bandit, _):
            features = _features(bandit)
            for original, spare in pairs:
                np.copyto(spare, original)
            copied = {id(original): spare for original, spare in pairs}
            self.estimator = copy.deepcopy(features.estimator, copied)
            codes = None if context is None else locate(bandit, context).codes
            current = features.sets.current
            self.texts = {slot: dict(by_code) for slot, by_code in features.texts.items()}
        self.slots = dict(zip(current.buckets.columns, current.slots, strict=True))
        self.numbers = set(current.buckets.numbers)
        # The code and the text of each feature that the context gives, even as missing.
        self.asked: dict[str, tuple[int, str]] | None = None
        if context is not None and codes is not None:
            self.asked = {
                name: (code, (context.features.get(name) or [""])[0])
                for name, code in zip(self.slots, codes[0].tolist(), strict=True)
                if name in context.features or name in context.numbers
            }


def _features(bandit: Bandit) -> FeatureState:
    assert bandit.features is not None
    return bandit.features
