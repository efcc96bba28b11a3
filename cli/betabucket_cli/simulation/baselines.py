"""The textbook policies that Thompson sampling is compared with. Each learns bucket by bucket."""

from abc import ABC, abstractmethod

import numpy as np

from betabucket_cli.simulation.play import Report
from betabucket_cli.simulation.world import World
from betabucket_server.model.arrays.types import Floats, Ints

EPSILON = 0.1
EXPLORED_SHARE = 0.1  # of the decisions, before explore-then-commit commits


class Baseline(ABC):
    """Counts trials and successes, and chooses the arm with the highest score."""

    def __init__(self, world: World, buckets: Ints, runs: int, random: np.random.Generator) -> None:
        """`buckets` has the bucket, numbered from 0, of each of the world's contexts."""
        self.world = world
        self.random = random
        self.made = 0
        self._buckets = buckets
        self._run = np.arange(runs)[:, None]
        self._trials, self._successes = np.zeros((2, runs, buckets.max() + 1, world.arms))
        self._replacements = np.zeros(world.arms, np.int64)

    @abstractmethod
    def scores(self, trials: Floats, successes: Floats) -> Floats:
        """All three are [runs, decisions, arms]. Ties are broken at random."""

    def learns(self) -> bool:
        """Whether the decisions now being made will be learned from."""
        return True

    def choose(self, contexts: Ints, now: float) -> tuple[Ints, Report]:
        rows = self._run, self._buckets[contexts]
        scores = self.scores(self._trials[rows], self._successes[rows])
        leading = scores == scores.max(axis=2, keepdims=True)
        arms: Ints = (leading + self.random.random(scores.shape, np.float32)).argmax(axis=2)
        learns, replacements = self.learns(), self._replacements[arms]
        self.made += contexts.shape[1]

        def report(rewards: Floats, now: float) -> None:
            if learns:
                still_here = self._replacements[arms] == replacements
                np.add.at(self._trials, (*rows, arms), still_here.astype(np.float64))
                np.add.at(self._successes, (*rows, arms), rewards * still_here)

        return arms, report

    def replace(self, place: int, now: float) -> None:
        self._replacements[place] += 1
        self._trials[:, :, place] = self._successes[:, :, place] = 0


def _means(trials: Floats, successes: Floats, untried: float) -> Floats:
    means: Floats = np.divide(successes, trials, np.full_like(trials, untried), where=trials > 0)
    return means


class EvenSplit(Baseline):
    """Any arm, at random: an A/B test that never ends."""

    def scores(self, trials: Floats, successes: Floats) -> Floats:
        return np.zeros_like(trials)


class EpsilonGreedy(Baseline):
    """With chance ε any arm; otherwise one that is untried, or else has the best mean."""

    def scores(self, trials: Floats, successes: Floats) -> Floats:
        exploring = self.random.random((*trials.shape[:2], 1)) < EPSILON
        return np.where(exploring, 0.0, _means(trials, successes, untried=np.inf))


class UCB1(Baseline):
    """The highest mean + √(2 ln t / n), for an arm with n of its bucket's t trials."""

    def scores(self, trials: Floats, successes: Floats) -> Floats:
        total = np.maximum(trials.sum(axis=2, keepdims=True), 1)
        bonus: Floats = np.sqrt(2 * np.log(total) / np.maximum(trials, 1))
        return _means(trials, successes, untried=np.inf) + bonus


class ExploreThenCommit(Baseline):
    """An even split at first, then the arm that did best in it: an A/B test, and its launch."""

    def learns(self) -> bool:
        return self.made < EXPLORED_SHARE * self.world.decisions

    def scores(self, trials: Floats, successes: Floats) -> Floats:
        return np.zeros_like(trials) if self.learns() else _means(trials, successes, untried=0.0)
