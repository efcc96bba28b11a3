"""Who comes, and who clicks."""

import numpy as np

from betabucket import Features
from betabucket._wire.contexts import ContextColumns
from betabucket_cli.load.plan import Plan


class Traffic:
    """The segment or value of rank r gets traffic as 1 / r^skew. Threads may share this."""

    def __init__(self, plan: Plan, seed: int | None = None) -> None:
        self._rows, self._click_rate = plan.batch_size, plan.click_rate
        self._bucketing = plan.bucketing
        self._rng = np.random.default_rng(seed)
        weights = np.cumsum(np.arange(1.0, plan.buckets + 1) ** -plan.skew)
        self._bounds = weights / weights[-1]

    def batch(self) -> tuple[ContextColumns, list[float]]:
        """A context for each row, and the reward that its decision will get."""
        rows, bucketing = self._rows, self._bucketing
        if isinstance(bucketing, Features):
            names = {name: self._names() for name in bucketing.names}
            numbers = {name: self._rng.random(rows) for name in bucketing.numbers}
            contexts = ContextColumns(rows, features=names, numbers=numbers)
        else:
            contexts = ContextColumns(rows, self._names())
        return contexts, (self._rng.random(rows) < self._click_rate).astype(float).tolist()

    def _names(self) -> list[str]:
        return list(map(str, self._bounds.searchsorted(self._rng.random(self._rows)).tolist()))
