"""Who comes, and who clicks."""

import numpy as np

from betabucket_cli.load.plan import Plan


class Traffic:
    """The segment of rank r gets traffic in proportion to 1 / r^skew. Threads may share this."""

    def __init__(self, plan: Plan, seed: int | None = None) -> None:
        self._rows, self._click_rate = plan.batch_size, plan.click_rate
        self._rng = np.random.default_rng(seed)
        weights = np.cumsum(np.arange(1.0, plan.buckets + 1) ** -plan.skew)
        self._bounds = weights / weights[-1]

    def batch(self) -> tuple[list[str], list[float]]:
        """A segment for each row, and the reward that its decision will get."""
        who, luck = self._rng.random((2, self._rows))
        ranks = self._bounds.searchsorted(who)
        return list(map(str, ranks.tolist())), (luck < self._click_rate).astype(float).tolist()
