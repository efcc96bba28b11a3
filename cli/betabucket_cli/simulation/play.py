"""Plays one policy against the runs of a world, and measures its regret."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import stdtrit

from betabucket_cli.simulation.world import Runs
from betabucket_server.model.arrays.types import Floats, Ints

CURVE_POINTS = 200

Report = Callable[[Floats, float], None]  # takes a batch's rewards, and the time


class Policy(Protocol):
    """Chooses for all runs at once. Arms are known by their place in the pool."""

    def choose(self, contexts: Ints, now: float) -> tuple[Ints, Report]:
        """Return an arm for each context, and the way to report what they earn."""

    def replace(self, place: int, now: float) -> None:
        """Take note that a new arm has taken a place."""


@dataclass(frozen=True)
class Outcome:
    decisions: Ints  # [points]
    curves: Floats  # [points, runs]: the regret so far
    rewards: Floats  # [runs]

    @property
    def regrets(self) -> Floats:
        return self.curves[-1, :]

    @property
    def regret(self) -> float:
        return float(self.regrets.mean())


def margin(samples: Floats) -> float | None:
    """Half the width of Student's 95% interval for a mean, if there are runs enough for one."""
    runs = len(samples)
    return float(stdtrit(runs - 1, 0.975) * samples.std(ddof=1) / runs**0.5) if runs > 1 else None


def play(policy: Policy, runs: Runs, progress: Callable[[float], None] = lambda _: None) -> Outcome:
    """`progress` is told, now and then, the share of the decisions that have been made."""
    world = runs.world
    waiting: deque[tuple[int, Report, Floats]] = deque()
    regret, reward = np.zeros((2, runs.count))
    decisions, curves = [0], [regret.copy()]
    while runs.made < world.decisions:
        contexts = runs.arrivals()
        arms, report = policy.choose(contexts, runs.now)
        rewards, regrets = runs.respond(contexts, arms)
        regret += regrets.sum(axis=1)
        reward += rewards.sum(axis=1)

        replaced = runs.advance(contexts.shape[1])
        waiting.append((runs.made + world.delay, report, rewards))
        while waiting and waiting[0][0] <= runs.made:
            _, report, rewards = waiting.popleft()
            report(rewards, runs.now)
        for place in replaced:
            policy.replace(place, runs.now)

        point_is_due = runs.made * CURVE_POINTS >= len(decisions) * world.decisions
        if point_is_due or runs.made == world.decisions:
            progress(runs.made / world.decisions)
            decisions.append(runs.made)
            curves.append(regret.copy())
    return Outcome(np.array(decisions), np.array(curves), reward)
