"""Plays a world through a real server, as fast as it answers."""

import numpy as np

from betabucket import Client, Prior
from betabucket_cli.simulation.play import Report, play
from betabucket_cli.simulation.world import Runs, World
from betabucket_server.model.arrays.types import Floats, Ints


class ServedPolicy:
    """One run, as a caller of the service would make it. The server keeps its own time."""

    def __init__(self, client: Client, name: str, world: World, prior: Prior) -> None:
        self._segments = np.array(world.segments, object)
        self._names = [str(arm) for arm in range(world.arms)]  # by place
        self._places = {name: place for place, name in enumerate(self._names)}
        self._bandit = client.create_bandit(name, self._names, prior=prior)

    def choose(self, contexts: Ints, now: float) -> tuple[Ints, Report]:
        batch = self._bandit.select_batch(self._segments[contexts[0]].tolist())

        def report(rewards: Floats, now: float) -> None:
            self._bandit.update_batch(batch.ids, rewards[0])

        return np.array([[self._places[str(arm)] for arm in batch.arms]]), report

    def replace(self, place: int, now: float) -> None:
        name = str(len(self._places))
        self._bandit.retire_arms([self._names[place]])
        self._bandit.add_arms([name])
        self._names[place], self._places[name] = name, place


def served_regrets(client: Client, world: World, prior: Prior, runs: int, seed: int) -> Floats:
    """Runs go one by one, so that each has only the time for refits that its traffic leaves."""
    regrets = []
    for run in range(runs):
        policy = ServedPolicy(client, "regret", world, prior)
        regrets.append(play(policy, Runs(world, 1, seed + run)).regret)
        client.delete_bandit("regret")
    return np.array(regrets)
