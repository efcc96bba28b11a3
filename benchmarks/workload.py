"""The bandit that most benchmarks use: 1,024 segments, all of whose cells have data."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from betabucket import Bandit, Client, Hashed, Segments

BATCH = 1000
BUCKETS = 1024
SEGMENTS = [f"segment-{number:04}" for number in range(BUCKETS)]
CONTROLS = {
    "attribution_window": 600,
    "half_life": 3600,
    "max_arm_share": 0.2,
    "exploration_ratio": 0.9,
}
_serials = itertools.count()


@dataclass
class Workload:
    """Each cell has 20 to 2,000 trials at a rate of 1% to 10%."""

    arm_count: int

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.arm_count)
        self.arms = [f"arm-{number}" for number in range(self.arm_count)]
        shape = BUCKETS, self.arm_count
        self.trials = self.random.integers(20, 2000, shape)
        self.successes = self.random.binomial(self.trials, self.random.uniform(0.01, 0.1, shape))
        self._batches = self.random.integers(BUCKETS, size=(16, BATCH))
        self.next_buckets = itertools.cycle(self._batches).__next__
        names = [[SEGMENTS[bucket] for bucket in batch] for batch in self._batches]
        self.next_segments = itertools.cycle(names).__next__
        self.rewards = (self.random.random(BATCH) < 0.05).astype(float)

    def numpy(self) -> Callable[[], object]:
        alphas, betas = 1.0 + self.successes, 1.0 + self.trials - self.successes

        def select() -> object:
            rows = self.next_buckets()
            return self.random.beta(alphas[rows], betas[rows]).argmax(1)

        return select

    def bandit(self, client: Client, hashed: Hashed | None = None, **settings: Any) -> Bandit:
        name, buckets = f"bench-{next(_serials)}", hashed or Segments(SEGMENTS)
        bandit = client.create_bandit(name, self.arms, buckets, **settings)
        contexts = np.repeat(range(BUCKETS) if hashed else SEGMENTS, self.arm_count).tolist()
        bandit.record(contexts, self.arms * BUCKETS, self.trials.ravel(), self.successes.ravel())
        return bandit

    def select(self, bandit: Bandit) -> Callable[[], object]:
        """From names in to names out."""
        return lambda: bandit.select_batch(self.next_segments()).arms

    def select_and_update(self, bandit: Bandit) -> Callable[[], object]:
        def both() -> object:
            batch = bandit.select_batch(self.next_segments())
            return batch.arms, bandit.update_batch(batch.ids, self.rewards)

        return both
