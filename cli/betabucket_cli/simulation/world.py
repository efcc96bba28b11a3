"""A world: who comes, what each arm pays them, and how that changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from betabucket_cli.console import CommandError
from betabucket_cli.simulation.rates import ListedRates, RateSource
from betabucket_server.model.arrays.types import Floats, Ints
from betabucket_server.model.buckets import DEFAULT_SEGMENT

SEGMENT = "segment"  # the feature that names a context, where the world is not a table
MOST_RATES = 50_000_000  # held at once, over all runs


@dataclass(frozen=True)
class Drift:
    """After `every` decisions, and again, each arm's rates pass to the arm `places` further on."""

    every: int
    places: int = 1


@dataclass(frozen=True)
class World:
    features: Mapping[str, Sequence[str]]  # the value of each feature in each context
    traffic: Floats  # each context's weight
    arms: int
    rates: RateSource
    numbers: Mapping[str, Floats] = field(default_factory=dict)  # features that are numbers too
    decisions: int = 10_000
    batch: int = 1  # decisions between one round of updates and the next
    delay: int = 0  # decisions that pass before a batch's rewards are reported
    per_second: float = 1.0  # decisions: this is the clock that windows and decay follow
    drift: Drift | None = None
    turnover: float = 0.0  # the chance, at each decision, that an arm is replaced

    @classmethod
    def of_rates(cls, rates: Sequence[float]) -> "World":
        source = ListedRates(np.array([rates], float))
        return cls({SEGMENT: [DEFAULT_SEGMENT]}, np.ones(1), len(rates), source)

    @classmethod
    def of_ranked_segments(
        cls, rates: RateSource, arms: int, segments: int = 1, skew: float = 1.0
    ) -> "World":
        """The segments are named 1, 2, 3 and so on, with traffic in proportion to 1 / rank^skew."""
        ranks = np.arange(1, segments + 1)
        return cls({SEGMENT: list(map(str, ranks))}, 1 / ranks ** float(skew), arms, rates)

    @property
    def contexts(self) -> int:
        return len(self.traffic)

    @property
    def segments(self) -> Sequence[str]:
        """Each context's name. In a table, that is its values with commas between."""
        rows = zip(*self.features.values(), strict=True)
        return self.features.get(SEGMENT) or [",".join(row) or DEFAULT_SEGMENT for row in rows]


class Runs:
    """Runs of a world, side by side: every array has a row for each run.

    The seed alone settles who comes, which arms there are and who is inclined to click, so
    policies that are given one seed are compared on common random numbers. Runs share the times
    and places of turnover, and nothing else.
    """

    def __init__(self, world: World, count: int, seed: int) -> None:
        size = count * max(world.contexts, min(world.batch, world.decisions)) * world.arms
        if size > MOST_RATES:
            raise CommandError(
                f"{count:,} runs of {world.arms:,} arms, with {world.contexts:,} contexts and "
                f"batches of {world.batch:,}, are too much to hold at once; ask for fewer"
            )
        self.world = world
        self.count = count
        self.made = 0  # decisions in each run
        self._random = np.random.default_rng(seed)
        self._supplies = [
            world.rates.supply(world.contexts, random) for random in self._random.spawn(count)
        ]
        self._rates = np.stack(
            [np.column_stack(list(islice(supply, world.arms))) for supply in self._supplies]
        )
        self._best = self._rates.max(axis=2)
        self._boundaries = np.cumsum(world.traffic)[:-1] / world.traffic.sum()
        self._run = np.arange(count)[:, None]

    @property
    def now(self) -> float:
        return self.made / self.world.per_second

    def arrivals(self) -> Ints:
        """Return the contexts of the next batch."""
        size = min(self.world.batch, self.world.decisions - self.made)
        chances: Floats = self._random.random((self.count, size))
        return np.searchsorted(self._boundaries, chances, "right")

    def respond(self, contexts: Ints, arms: Ints) -> tuple[Floats, Floats]:
        """Return each decision's reward, and its regret: the best rate there, less its own."""
        rates = self._rates[self._run, contexts, arms]
        rewards = (self._random.random(rates.shape) < rates).astype(np.float64)
        return rewards, self._best[self._run, contexts] - rates

    def advance(self, decisions: int) -> list[int]:
        """Let time pass, and return the places in the pool that now hold a new arm."""
        before, self.made = self.made, self.made + decisions
        if (drift := self.world.drift) and (
            turns := self.made // drift.every - before // drift.every
        ):
            self._rates = np.roll(self._rates, turns * drift.places, axis=2)
        count = self._random.binomial(decisions, self.world.turnover) if self.world.turnover else 0
        if not count:
            return []
        places: list[int] = np.unique(self._random.integers(self.world.arms, size=count)).tolist()
        for place in places:
            self._rates[:, :, place] = [next(supply) for supply in self._supplies]
        self._best = self._rates.max(axis=2)
        return places
