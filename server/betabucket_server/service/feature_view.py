"""What analysis may know of a bandit's `Features`: a copy of the model, to be read with no lock."""

from betabucket_server.model.priors.features.estimator import Estimator
from betabucket_server.service.columns import Contexts, locate
from betabucket_server.service.guard import Guard


class FeatureView:
    def __init__(self, guard: Guard, context: Contexts | None) -> None:
        with guard as (bandit, _):
            features = bandit.features
            assert features is not None
            codes = None if context is None else locate(bandit, context).codes
            current, saved = features.current, features.estimator.save()
            self.texts = {slot: dict(by_code) for slot, by_code in features.texts.items()}
        self.estimator = Estimator(saved)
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
