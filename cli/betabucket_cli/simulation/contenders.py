"""Who plays: a policy, a way to bucket, and the bandit's settings."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from msgspec import structs

from betabucket_cli.console import CommandError
from betabucket_cli.simulation import baselines
from betabucket_cli.simulation.options import PolicyName
from betabucket_cli.simulation.play import Outcome, Policy, play
from betabucket_cli.simulation.thompson import Thompson
from betabucket_cli.simulation.world import SEGMENT as CONTEXT_NAME
from betabucket_cli.simulation.world import Runs, World
from betabucket_cli.wording import listed, quoted
from betabucket_server.model import limits
from betabucket_server.model.arrays.types import Ints
from betabucket_server.model.buckets import Buckets, Features, Hashed, Segments
from betabucket_server.model.format.records import SEGMENT
from betabucket_server.model.settings import Prior, Settings
from betabucket_server.model.state.configuring import suited_to
from betabucket_server.model.state.segments import SegmentRoster

LEARNED = Prior(learned=True)

_BASELINES: dict[PolicyName, type[baselines.Baseline]] = {
    PolicyName.EPSILON_GREEDY: baselines.EpsilonGreedy,
    PolicyName.UCB1: baselines.UCB1,
    PolicyName.EXPLORE_THEN_COMMIT: baselines.ExploreThenCommit,
    PolicyName.EVEN_SPLIT: baselines.EvenSplit,
}


@dataclass(frozen=True)
class Setup:
    """A bandit's declaration, less its arms, which are the world's."""

    buckets: Buckets = field(default_factory=Segments)
    settings: Settings = field(default_factory=Settings)

    @property
    def features(self) -> tuple[str, ...]:
        if isinstance(self.buckets, Features):
            return self.buckets.columns
        return self.buckets.features if isinstance(self.buckets, Hashed) else ()

    def with_settings(self, **changes: object) -> "Setup":
        settings = suited_to(self.buckets, structs.replace(self.settings, **changes))
        settings.check()
        return replace(self, settings=settings)

    def hashed_into(self, count: int, world: World) -> "Setup":
        """Hash the features that it has already, or else all that the world has."""
        features = self.features or (*world.features,)
        seed = self.buckets.seed if isinstance(self.buckets, Hashed) else 0
        return replace(self, buckets=Hashed.declare(features, count, seed))

    def buckets_in(self, world: World) -> Ints:
        """Return each context's bucket, as the server would find it, renumbered from 0.

        `Features` has none, so a policy that needs some gets one for each combination of values.
        """
        if lacking := [name for name in self.features if name not in world.features]:
            verb = "hashes" if isinstance(self.buckets, Hashed) else "learns from"
            problem = f"the bandit {verb} {quoted(lacking[0])}, which is no feature"
            raise CommandError(f"{problem} of this world; it has {listed(world.features)}")
        features = {name: world.features[name] for name in self.features}
        if isinstance(self.buckets, Hashed):
            found = self.buckets.buckets(features, world.contexts)
        elif isinstance(self.buckets, Features):
            if texts := [name for name in self.buckets.numbers if name not in world.numbers]:
                raise CommandError(f"{quoted(texts[0])} is a number to the bandit, not the world")
            seen: dict[tuple[str, ...], int] = {}
            rows = zip(*features.values(), strict=True)
            found = np.array([seen.setdefault(row, len(seen)) for row in rows])
        else:
            names = world.segments
            roster = SegmentRoster(self.buckets, [], np.empty(0, SEGMENT), {})
            roster.add(self.buckets.names or names, tag=1, sequence=0)
            found = roster.resolve(names)[0]
        return np.unique(found, return_inverse=True)[1]


@dataclass(frozen=True)
class Contender:
    policy: PolicyName
    setup: Setup

    def play(
        self, world: World, runs: int, seed: int, progress: Callable[[float], None] = lambda _: None
    ) -> Outcome:
        all_runs = Runs(world, runs, seed)  # first, since it refuses a size that would not fit
        return play(self._policy(world, runs, seed), all_runs, progress)

    def _policy(self, world: World, runs: int, seed: int) -> Policy:
        random = np.random.default_rng([seed, 1])  # apart from the world's own stream
        rule, settings = self.setup.buckets, self.setup.settings
        if self.policy in (PolicyName.LEARNED, PolicyName.FEATURES):
            settings = structs.replace(settings, prior=LEARNED)
        if self.policy == PolicyName.FEATURES:
            names = [name for name in world.features if name not in world.numbers]
            rule = Features.declare(names, [*world.numbers])
        buckets = Setup(rule).buckets_in(world)
        if self.policy in _BASELINES:
            return _BASELINES[self.policy](world, buckets, runs, random)
        if self.policy == PolicyName.ONE_BUCKET:
            return Thompson(world, np.zeros_like(buckets), runs, random, settings)
        return Thompson(
            world, rule if isinstance(rule, Features) else buckets, runs, random, settings
        )


def usual_policies(setup: Setup, world: World) -> list[PolicyName]:
    """Every policy, less those that here would add little to plain Thompson sampling."""
    bucketed = bool(setup.buckets_in(world).any())
    described = bool(world.numbers) or len(world.features.keys() - {CONTEXT_NAME}) > 1
    useful = {
        PolicyName.FEATURES: described
        and len(world.features) <= limits.FEATURES
        and not isinstance(setup.buckets, Features),
        PolicyName.LEARNED: (bucketed or world.turnover > 0) and not setup.settings.prior.learned,
        PolicyName.ONE_BUCKET: bucketed,
    }
    return [policy for policy in PolicyName if useful.get(policy, True)]
