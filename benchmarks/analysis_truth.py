"""How often the analysis of a bandit with Features is wrong, in worlds whose rates are known.

python -m benchmarks.analysis_truth [WORLD ...] [--runs N]
"""

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks import feature_worlds as worlds
from benchmarks.feature_players import play, served
from benchmarks.feature_worlds import World
from betabucket import Analysis, Client
from betabucket.analysis import BucketFigures
from betabucket_cli.serving.server_process import temporary_server

DECISIONS = 100_000
FIRST_SEED = 1000  # The widening of intervals was chosen on lower ones.


def equal(seed: int, arms: int) -> World:
    """Features move every arm's rate alike, so any winner is false."""
    world = worlds.clicks(seed, DECISIONS, arms)
    return replace(world, rates=np.repeat(world.rates[:, :1], arms, axis=1))


# Each world, and the features that change the best arm in it. None is all of them.
WORLDS: dict[str, tuple[Callable[[int], World], set[str] | None]] = {
    "equal, 2 arms": (lambda seed: equal(seed, 2), set()),
    "equal, 20 arms": (lambda seed: equal(seed, 20), set()),
    "noise": (lambda seed: worlds.noise(seed, DECISIONS), set()),
    "clicks": (lambda seed: worlds.clicks(seed, DECISIONS), {"f0", "f1", "f2"}),
    "exclusive-or": (worlds.exclusive_or, {"f0", "f1"}),
    "curves": (worlds.curves, {"f0", "age", "income"}),
    "rules": (lambda seed: worlds.rules(seed, DECISIONS), {"f0", "f1", "hour", "price"}),
    "personas": (lambda seed: worlds.personas(seed, DECISIONS), None),
}


def rows_with(world: World, bucket: BucketFigures) -> np.ndarray:
    if bucket.feature in world.named:
        return world.named[bucket.feature] == bucket.value
    numbers = world.numbers[bucket.feature]
    if not bucket.value:
        return np.isnan(numbers)
    ends = [float(end) for end in bucket.value.split(" to ")]
    return (numbers >= ends[0]) & (numbers <= ends[-1])


def score(world: World, real: set[str] | None, analysis: Analysis, tally: Counter) -> None:
    def count(name: str, flags: object) -> None:
        tally[name] += int(np.sum(flags))
        tally[name, "of"] += np.size(flags)

    for each in analysis.features:
        is_real = real is None or each.name in real
        count("real features that matter" if is_real else "noise that matters", each.matters)
    overall, leader = world.rates.mean(axis=0), int(analysis.summary.overall_leader)
    if analysis.summary.overall_settled:
        count("overall winners that are wrong", not_best(overall, leader))
    cells, any_wrong = analysis.cells.columns, False
    for bucket in analysis.buckets:
        if not (rows := rows_with(world, bucket)).any():  # It is known only by its hash.
            continue
        truth, own = world.rates[rows].mean(axis=0), cells["bucket"] == bucket.bucket
        rates = truth[cells["arm"][own].astype(int)]
        covered = (cells["low"][own] <= rates) & (rates <= cells["high"][own])
        if bucket.status == "starved":
            count("coverage, starved", covered)
            continue
        count("coverage", covered)
        count("coverage, leaders", covered[0])
        count("values settled", bucket.status == "settled")
        if bucket.status == "settled":
            count("winners that are wrong", wrong := not_best(truth, int(bucket.leader)))
            any_wrong |= wrong
        if bucket.differs:
            count("differs that is wrong", truth[int(bucket.leader)] <= truth[leader])
    count("analyses with a wrong winner", any_wrong)


def not_best(rates: np.ndarray, arm: int) -> bool:
    return bool(rates[arm] <= np.delete(rates, arm).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", help=", ".join(map(repr, WORLDS)))
    parser.add_argument("--runs", type=int, default=10)
    asked = parser.parse_args()
    with temporary_server("--seed", "1") as server, Client(server.address, timeout=120) as client:
        for name in asked.worlds or WORLDS:
            (make, real), tally = WORLDS[name], Counter()
            for seed in range(FIRST_SEED, FIRST_SEED + asked.runs):
                with served(client, world := make(seed), "run") as player:
                    play(world, player, seed)
                    score(world, real, client.bandit("run").analysis(), tally)
            print(name)
            for figure in sorted(each for each in tally if isinstance(each, str)):
                hits, total = tally[figure], tally[figure, "of"]
                print(f"  {figure:<32} {hits / total:6.1%}  {hits:,} of {total:,}", flush=True)


if __name__ == "__main__":
    main()
