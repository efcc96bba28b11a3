"""Thompson sampling by the service itself, with no network and no store."""

from collections.abc import Callable

import numpy as np

from betabucket_cli.simulation.play import Report
from betabucket_cli.simulation.world import SEGMENT, World
from betabucket_server.model.arrays.types import Floats, Ints
from betabucket_server.model.buckets import Buckets, Features, Hashed
from betabucket_server.model.format.records import ArmState
from betabucket_server.model.settings import Settings
from betabucket_server.service import managing
from betabucket_server.service.columns import Contexts
from betabucket_server.service.deciding import selecting
from betabucket_server.service.deciding.batch import Batch
from betabucket_server.service.learning import updating
from betabucket_server.service.refitting import refit
from betabucket_server.service.unstored import unstored_bandit
from betabucket_server.service.views.view import BanditView

# A server refits as often as a share of its time allows. To be repeatable, this counts rewards
# instead: a twentieth more than there were, or at most so many, and one for every few cells.
LONGEST_BETWEEN_FITS = 200
CELLS_PER_REWARD = 4


class Thompson:
    """Runs are buckets of one bandit, unless a setting ties a bandit's buckets together."""

    def __init__(
        self,
        world: World,
        buckets: Ints | Features,
        runs: int,
        random: np.random.Generator,
        settings: Settings,
    ) -> None:
        """`buckets` has the bucket, numbered from 0, of each context; or they are modelled."""
        tied = settings.prior.learned or settings.max_arm_share < 1 or settings.graduate_after
        bandits = runs if tied or isinstance(buckets, Features) else 1
        rule, self._contexts = (
            _modelled(world, buckets)
            if isinstance(buckets, Features)
            else _side_by_side(buckets, runs // bandits)
        )
        self._bandits = [
            _SimulatedBandit(world, rule, settings, own) for own in random.spawn(bandits)
        ]

    def choose(self, contexts: Ints, now: float) -> tuple[Ints, Report]:
        rows = contexts.reshape(len(self._bandits), -1)
        arms, reports = np.empty_like(rows), []
        for index, bandit in enumerate(self._bandits):
            arms[index], own = bandit.choose(self._contexts(rows[index]), now)
            reports.append(own)

        def report(rewards: Floats, now: float) -> None:
            for own, earned in zip(reports, rewards.reshape(rows.shape), strict=True):
                own(earned, now)

        return arms.reshape(contexts.shape), report

    def replace(self, place: int, now: float) -> None:
        for bandit in self._bandits:
            bandit.replace(place, now)


def _side_by_side(buckets: Ints, runs: int) -> tuple[Buckets, Callable[[Ints], Contexts]]:
    """A bandit with buckets for several runs, and how to put their contexts to it, run by run."""
    count = int(buckets.max()) + 1
    offsets = np.arange(runs)[:, None] * count

    def contexts(rows: Ints) -> Contexts:
        return Contexts(len(rows), hash_buckets=(buckets[rows].reshape(runs, -1) + offsets).ravel())

    return Hashed((SEGMENT,), runs * count), contexts


def _modelled(world: World, rule: Features) -> tuple[Buckets, Callable[[Ints], Contexts]]:
    texts = {name: np.array(world.features[name], object) for name in rule.names}

    def contexts(rows: Ints) -> Contexts:
        features = {name: values[rows].tolist() for name, values in texts.items()}
        numbers = {name: world.numbers[name][rows] for name in rule.numbers}
        return Contexts(len(rows), features=features, numbers=numbers)

    return rule, contexts


class _SimulatedBandit:
    """A caller of one live bandit, which keeps the world's time."""

    def __init__(
        self, world: World, rule: Buckets, settings: Settings, random: np.random.Generator
    ) -> None:
        self._random, self._now = random, 0.0
        self._lag = max(world.delay / world.per_second, 0.001)  # from a decision to its reward
        self._names = [str(arm) for arm in range(world.arms)]  # by place
        self._places = np.arange(world.arms)  # by arm number
        self._arms_added = world.arms
        self._rewards = self._rewards_fitted = 0
        self._live = unstored_bandit(self._names, rule, settings, lambda: self._now, random)

    def choose(self, contexts: Contexts, now: float) -> tuple[Ints, Report]:
        live, self._now = self._live, now
        while live.tick_if_due():
            pass
        if live.settings.prior.learned:
            self._refit_if_due()
        batch = Batch(contexts, by_number=True)
        served = selecting.select(live, batch)
        assert served is not None
        ids, numbers = served.selection.ids, served.selection.decisions["arm"]

        def report(rewards: Floats, later: float) -> None:
            self._now = later
            updating.report(live, ids, rewards, np.full(len(rewards), now + self._lag))
            self._rewards += len(rewards)

        places = self._places[numbers]
        if numbers.min() < 0:  # No arm was eligible, and the caller must still show something.
            places[numbers < 0] = self._random.integers(len(self._names), size=(numbers < 0).sum())
        return places, report

    def replace(self, place: int, now: float) -> None:
        live, self._now, leaving = self._live, now, [self._names[place]]
        if not managing.missing_arms(live, leaving):
            managing.move_arms(live, leaving, ArmState.RETIRED)
        self._names[place] = str(self._arms_added)
        self._arms_added += 1
        managing.add_arms(live, [self._names[place]])
        places = {name: place for place, name in enumerate(self._names)}
        self._places = np.array([places.get(name, 0) for name in BanditView(live).arm_names])

    def _refit_if_due(self) -> None:
        growth = min(self._rewards_fitted // 20, LONGEST_BETWEEN_FITS)
        wait = max(growth, self._live.cell_count // CELLS_PER_REWARD)
        if self._rewards > self._rewards_fitted + wait:
            refit(self._live)
            self._rewards_fitted = self._rewards
