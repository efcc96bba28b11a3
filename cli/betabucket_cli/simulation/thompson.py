"""Thompson sampling by the service's own model: its events, ids and draws, with no store."""

import math

import numpy as np

from betabucket_cli.simulation.play import Report
from betabucket_cli.simulation.world import SEGMENT, World
from betabucket_server.model.arrays.types import Floats, Ints, grown
from betabucket_server.model.buckets import Hashed
from betabucket_server.model.choosing.selector import Request, Selector
from betabucket_server.model.format import events
from betabucket_server.model.format.ids import NONE
from betabucket_server.model.priors.empirical_bayes import fit
from betabucket_server.model.settings import Settings
from betabucket_server.model.state import saving
from betabucket_server.model.state.arms import ArmState
from betabucket_server.model.state.bandit import Definition

# A server refits as often as a share of its time allows. To be repeatable, this counts rewards
# instead: a twentieth more than there were, or at most so many, and one for every few cells.
LONGEST_BETWEEN_FITS = 200
CELLS_PER_REWARD = 4


class Thompson:
    """Runs are buckets of one bandit, unless a setting ties a bandit's buckets together."""

    def __init__(
        self,
        world: World,
        buckets: Ints,
        runs: int,
        random: np.random.Generator,
        settings: Settings,
    ) -> None:
        """`buckets` has the bucket, numbered from 0, of each of the world's contexts."""
        tied = settings.prior.learned or settings.max_arm_share < 1 or settings.graduate_after
        bandits = runs if tied else 1
        count = int(buckets.max()) + 1
        self._buckets = buckets
        self._offsets = np.arange(runs // bandits)[:, None] * count
        self._bandits = [
            _SimulatedBandit(world, runs // bandits * count, settings, own)
            for own in random.spawn(bandits)
        ]

    def choose(self, contexts: Ints, now: float) -> tuple[Ints, Report]:
        rows = (self._buckets[contexts] + self._offsets).reshape(len(self._bandits), -1)
        arms, reports = np.empty_like(rows), []
        for index, bandit in enumerate(self._bandits):
            arms[index], own = bandit.choose(rows[index], now)
            reports.append(own)

        def report(rewards: Floats, now: float) -> None:
            for own, earned in zip(reports, rewards.reshape(rows.shape), strict=True):
                own(earned, now)

        return arms.reshape(contexts.shape), report

    def replace(self, place: int, now: float) -> None:
        for bandit in self._bandits:
            bandit.replace(place, now)


class _SimulatedBandit:
    """Does for one `Bandit` what the service does, on the world's clock."""

    def __init__(
        self, world: World, buckets: int, settings: Settings, random: np.random.Generator
    ) -> None:
        self._random = random
        self._lag = max(world.delay / world.per_second, 0.001)  # from a decision to its reward
        self._names = [str(arm) for arm in range(world.arms)]  # by place
        self._places = np.arange(world.arms)  # by arm number
        self._arms_added = world.arms
        self._rewards = self._rewards_fitted = 0
        secret = random.integers(2**64, size=2, dtype=np.uint64)
        definition = Definition(Hashed((SEGMENT,), buckets), settings, 0.0, secret, salt=0)
        self._bandit = saving.create(definition, self._names, self._tag())
        self._selector = Selector(self._bandit, random)

    def choose(self, buckets: Ints, now: float) -> tuple[Ints, Report]:
        bandit, now = self._bandit, math.floor(now * 1000) / 1000
        while min(bandit.next_change(), bandit.outcomes.next_expiry()) <= now:
            bandit.apply(events.Tick(now))
        if bandit.settings.prior.learned:
            self._refit_if_due(now)
        selection = self._selector.select(Request(buckets), now)
        if bandit.settings.counts_when_issued:
            bandit.apply(selection.shown(request_id=""))
        if selection.reserved:
            self._selector.release(selection)

        def report(rewards: Floats, later: float) -> None:
            occurred_at = np.full(len(rewards), now + self._lag)
            bandit.apply(events.Reported(later, selection.ids, rewards, occurred_at))
            self._rewards += len(rewards)

        numbers = selection.decisions["arm"]
        places = self._places[numbers]
        if numbers.min() == NONE:  # The caller must still show something.
            armless = numbers == NONE
            places[armless] = self._random.integers(len(self._names), size=armless.sum())
        return places, report

    def replace(self, place: int, now: float) -> None:
        bandit, name = self._bandit, str(self._arms_added)
        if self._names[place] in bandit.arms.numbers:
            bandit.apply(events.ArmsMoved(now, [self._names[place]], ArmState.RETIRED))
        bandit.apply(events.ArmsAdded(now, [name], None, self._tag()))
        self._names[place] = name
        self._arms_added += 1
        self._places = grown(self._places, bandit.arms.count)
        self._places[bandit.arms.numbers[name]] = place

    def _refit_if_due(self, now: float) -> None:
        bandit = self._bandit
        growth = min(self._rewards_fitted // 20, LONGEST_BETWEEN_FITS)
        wait = max(growth, bandit.cells.grid.size // CELLS_PER_REWARD)
        if self._rewards > self._rewards_fitted + wait:
            bandit.priors.install(fit(bandit.priors.observe(bandit.revisions.age(now))))
            self._rewards_fitted = self._rewards

    def _tag(self) -> int:
        return int(self._random.integers(1, 2**63))
