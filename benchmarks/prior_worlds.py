"""Worlds whose rates are known, and a bandit with the learned prior that lives in one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import expit, logit

from betabucket_cli.simulation.rates import ListedRates, LogitRates, RateSource
from betabucket_server.model.arrays.types import Floats
from betabucket_server.model.buckets import Hashed
from betabucket_server.model.format.records import ArmState
from betabucket_server.model.settings import Prior, Settings
from betabucket_server.service import managing
from betabucket_server.service.columns import Contexts
from betabucket_server.service.deciding import selecting
from betabucket_server.service.deciding.batch import Batch
from betabucket_server.service.learning import updating
from betabucket_server.service.refitting import refit
from betabucket_server.service.unstored import unstored_bandit

LEARNED = Prior(learned=True)
PERIOD = 0.002  # seconds: far too short for the clock to tell periods apart


@dataclass(frozen=True)
class World:
    """Buckets have traffic in proportion to 1 / rank. Time is counted in periods."""

    buckets: int
    arms: int
    rates: RateSource
    periods: int = 50
    decisions: int = 1000  # in a period
    half_life: float | None = None
    concentration: float | None = None  # α + β of the Beta that fractional rewards come from
    replace_every: int | None = None  # The oldest arm makes way for a new one.
    last_arm_joins: int = 0
    shift: Callable[[int], float] = lambda period: 0.0  # of the log-odds of every cell


class Run:
    """An arm's name is its number, which is its column in `rates` and `shown`."""

    def __init__(self, world: World, seed: int, prior: Prior = LEARNED) -> None:
        self.world, self.period, self.regret = world, 0, 0.0
        self._random, rates_random, own_random = np.random.default_rng(seed).spawn(3)
        supply = world.rates.supply(world.buckets, rates_random)
        count = world.arms + (world.periods // world.replace_every if world.replace_every else 0)
        self._log_odds = logit(np.column_stack(list(islice(supply, count))))
        self.shown = np.zeros((world.periods, count), np.int64)
        self.active = list(range(world.arms - bool(world.last_arm_joins)))
        traffic = 1 / np.arange(1, world.buckets + 1)
        self._traffic = traffic / traffic.sum()
        settings = Settings(prior=prior, half_life=world.half_life and world.half_life * PERIOD)
        names, rule = list(map(str, self.active)), Hashed(("bucket",), world.buckets)
        self.live = unstored_bandit(names, rule, settings, lambda: self.period * PERIOD, own_random)

    @property
    def mean_rates(self) -> Floats:
        """[buckets, arms], over the periods played."""
        shifts = [self.world.shift(period) for period in range(self.period)]
        return np.asarray(expit(np.add.outer(shifts, self._log_odds)).mean(axis=0))

    @property
    def rates(self) -> Floats:
        """[buckets, arms], in the last period played."""
        return np.asarray(expit(self._log_odds + self.world.shift(self.period - 1)))

    def play(self, until: int | None = None) -> "Run":
        world, random = self.world, self._random
        while self.period < (until or world.periods):
            self._change_arms()
            buckets = random.choice(world.buckets, world.decisions, p=self._traffic)
            batch = Batch(Contexts(len(buckets), hash_buckets=buckets), by_number=True)
            served = selecting.select(self.live, batch)
            assert served is not None
            arms = served.selection.decisions["arm"]
            np.add.at(self.shown[self.period], arms, 1)
            self.period += 1
            rates = self.rates
            due = rates[buckets, arms]
            self.regret += (rates[:, self.active].max(axis=1)[buckets] - due).sum()
            updating.report(self.live, served.selection.ids, self._rewards(due), np.empty(0))
            if self.live.settings.prior.learned:
                refit(self.live)
        return self

    def _rewards(self, means: Floats) -> Floats:
        if (concentration := self.world.concentration) is None:
            return (self._random.random(len(means)) < means).astype(np.float64)
        return self._random.beta(means * concentration, (1 - means) * concentration)

    def _change_arms(self) -> None:
        every, period = self.world.replace_every, self.period
        replacing = period and every and period % every == 0
        if replacing or 0 < period == self.world.last_arm_joins:
            self.active.append(self.active[-1] + 1)
            managing.add_arms(self.live, [str(self.active[-1])])
        if replacing:
            managing.move_arms(self.live, [str(self.active.pop(0))], ArmState.RETIRED)


@dataclass(frozen=True)
class DrawnFrom:
    """Every cell has a rate of its own from this prior, which is thus the right one."""

    prior: Prior

    def supply(self, contexts: int, random: np.random.Generator) -> Iterator[Floats]:
        while True:
            yield random.beta(self.prior.alpha, self.prior.beta, contexts)


def late_arm(buckets: int, late_rate: float = 0.032, before: float = 0.02) -> World:
    """One arm pays `before`, and 4% from period 50, when a second joins."""
    rates, step = ListedRates(np.tile([0.04, late_rate], (buckets, 1))), logit(before) - logit(0.04)
    return World(buckets, 2, rates, 100, last_arm_joins=50, shift=lambda now: step * (now < 50))


# No constant for choosing was set with these in sight.
HELD_OUT = {
    "thin, no interaction": World(120, 12, LogitRates(0.06, 0.4, 0.4)),
    "thin, some interaction": World(120, 12, LogitRates(0.06, 0.4, 0.4, 0.25)),
    "thin, strong interaction": World(120, 12, LogitRates(0.06, 0.4, 0.4, 0.8)),
    "thick, no interaction": World(5, 6, LogitRates(0.08, 0.25, 0.5)),
    "thick, strong interaction": World(5, 6, LogitRates(0.08, 0.25, 0.5, 0.6)),
    "one bucket": World(1, 10, LogitRates(0.03, 0.35)),
    "4 maverick segments in 50": World(50, 8, LogitRates(0.07, 0.5, 0.3, 0.15, opposite=0.08)),
    "turnover": World(15, 12, LogitRates(0.05, 0.4, 0.3, 0.3), replace_every=3),
    "decay": World(40, 8, LogitRates(0.08, 0.4, 0.3, 0.3), half_life=8),
    "fractional rewards": World(60, 8, LogitRates(0.3, 0.15, 0.3, 0.12), 30, 500, concentration=12),
}


FLAT, CLICKS = Prior(), Prior(4, 76)
# Each with the fixed prior that its rates are drawn from.
DRAWN = {
    "Beta(1, 1), thin": (World(500, 5, DrawnFrom(FLAT), 15), FLAT),
    "Beta(1, 1), thick": (World(10, 20, DrawnFrom(FLAT)), FLAT),
    "Beta(4, 76), thin": (World(120, 12, DrawnFrom(CLICKS)), CLICKS),
    "Beta(4, 76), thick": (World(5, 6, DrawnFrom(CLICKS)), CLICKS),
    "Beta(4, 76), turnover": (World(15, 12, DrawnFrom(CLICKS), replace_every=3), CLICKS),
    "Beta(4, 76), day and night": (
        World(5, 6, DrawnFrom(CLICKS), shift=lambda period: 0.4 if period // 8 % 2 else -0.4),
        CLICKS,
    ),
}
