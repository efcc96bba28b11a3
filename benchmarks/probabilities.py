"""`python -m benchmarks.probabilities [WORLD ...]`: probabilities against frequencies.

A world is a bandit with some history, on a real server. Its contexts come in random order, or in
runs. Each arm's frequency in a context is held against the mean probability that came with it.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from betabucket import Client, Features, Hashed, Prior, Segments
from betabucket_cli.serving.server_process import temporary_server

ARMS = [f"arm-{number}" for number in range(8)]
RATES = np.array([0.1, 0.09, 0.085, 0.08, 0.07, 0.06, 0.05, 0.04])
TRIALS = np.array([2000, 1000, 400, 1000, 100, 300, 200, 100])
BATCH = 2000
NOT_RARE = 0.001


@dataclass
class World:
    settings: dict[str, Any] = field(default_factory=dict)
    buckets: Any = field(default_factory=Segments)
    contexts: tuple[Any, ...] = ("new",)
    trials: Any = field(default_factory=TRIALS.copy)
    rates: Any = field(default_factory=RATES.copy)
    candidates: list[str] | None = None
    exclude: list[str] | None = None
    units: bool = False
    run: int = 0  # rows of one context on end; 0 for a random order


_COUNTRIES = {"country": "DE"}, {"country": "FR"}
WORLDS = {
    "segments": World(),
    "hashed": World(buckets=Hashed(["country"], 64), contexts=_COUNTRIES),
    "features": World(buckets=Features(["country"]), contexts=_COUNTRIES, trials=TRIALS // 4),
    "learned-prior": World({"prior": Prior.learned()}, contexts=("new", "old")),
    "small-shapes": World({"prior": Prior(0.02, 0.05)}, trials=np.array([0, 0, 1, 1, 2, 5, 9, 30])),
    "large-shapes": World(trials=np.full(8, 50_000_000), rates=0.1 - 2e-5 * np.arange(8)),
    "rare-arms": World(trials=np.full(8, 3000), rates=np.append(0.1, 0.083 - 0.001 * np.arange(7))),
    "candidates": World(candidates=ARMS[1:7], exclude=ARMS[2:3]),
    "cap": World({"max_arm_share": 0.3}),
    "tight-cap": World({"max_arm_share": 0.14}, contexts=("new", "old")),
    "sorted-cap": World({"max_arm_share": 0.3}, contexts=("new", "old"), run=BATCH),
    "cap-in-runs": World({"max_arm_share": 0.3}, Features(["country"]), _COUNTRIES, run=50),
    "cap-by-turns": World({"max_arm_share": 0.3}, contexts=("new", "old"), run=1),
    "broken-cap": World({"max_arm_share": 0.2}, candidates=ARMS[:3]),
    "control-group": World({"exploration_ratio": 0.7}),
    "sticky": World({"exploration_ratio": 0.7, "sticky_for": 3600}, units=True),
    "value": World({"goal": "value"}),
    "all-at-once": World(
        {"goal": "value", "max_arm_share": 0.3, "exploration_ratio": 0.9, "half_life": 1e7},
        Features(["country"]),
        _COUNTRIES,
        TRIALS // 4,
        exclude=ARMS[2:3],
    ),
}


class Errors(NamedTuple):
    absolute: float
    relative: float  # among the arms that are not rare
    standard: float  # in the standard errors of the frequencies


def play(client: Client, name: str, draws: int) -> Errors:
    """The worst errors, after so many draws in each context."""
    world = WORLDS[name]
    bandit = client.create_bandit(name, ARMS, world.buckets, **world.settings)
    for shift, context in enumerate(world.contexts):
        successes = np.round(world.trials * np.roll(world.rates, shift))
        values = successes * np.linspace(10, 25, len(ARMS))
        bandit.record([context] * len(ARMS), ARMS, world.trials, successes, values=values)
    bandit.analysis()  # Any learned prior is now fitted.

    given, random = defaultdict(list), np.random.default_rng(0)
    for first in range(0, draws, BATCH):
        in_order = np.arange(len(world.contexts) * BATCH) // (world.run or 1) % len(world.contexts)
        places = (in_order if world.run else random.permutation(in_order)).tolist()
        batch = bandit.select_batch(
            [world.contexts[place] for place in places],
            candidates=world.candidates,
            exclude=world.exclude,
            units=range(first, first + BATCH) if world.units else None,
            probabilities=True,
        )
        for place, arm, probability in zip(places, batch.arms, batch.probabilities, strict=True):
            given[place, arm].append(probability)
    chances = np.array([np.mean(each) for each in given.values()])
    errors = abs(np.array([len(each) for each in given.values()]) / draws - chances)
    standard = np.sqrt((chances * (1 - chances) + 1 / draws) / draws)
    return Errors(
        errors.max(), (errors / chances)[chances > NOT_RARE].max(), (errors / standard).max()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", metavar="WORLD", help=", ".join(WORLDS))
    print(f"{'':<16}{'absolute':>10}{'relative':>10}{'standard errors':>17}")
    with temporary_server() as server, Client(server.address, timeout=120) as client:
        for name in parser.parse_args().worlds or WORLDS:
            absolute, relative, standard = play(client, name, 1_000_000)
            verdict = "met" if absolute <= 0.002 and relative <= 0.1 else "MISSED"
            print(
                f"{name:<16}{absolute:>10.4f}{relative:>10.1%}{standard:>17.1f}  {verdict}",
                flush=True,
            )


if __name__ == "__main__":
    main()
