"""How often the analysis of a bandit with Features is wrong, in worlds whose rates are known.

python -m benchmarks.analysis_truth [WORLD ...] [--runs N]
"""

import argparse
import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks import feature_worlds as worlds
from benchmarks.feature_players import play, served
from benchmarks.feature_worlds import Batch, World
from betabucket import Analysis, Client
from betabucket.analysis import BucketFigures
from betabucket_cli.serving.server_process import temporary_server

DECISIONS = 100_000
BANDS = (0, 0.2, 0.5, 0.8, 1)  # of stated chances of being best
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


def moving(seed: int, rates: np.ndarray) -> World:
    """Three equal arms, whose rate at each decision is given."""
    return replace(worlds.late_arm(seed, len(rates)), rates=np.repeat(rates[:, None], 3, axis=1))


DAYS = np.arange(DECISIONS) / 24_000
# In these, any winner but the first arm of `late arm` is false. They are looked at again and again.
WATCHED: dict[str, Callable[[int], World]] = {
    "day and night": lambda seed: moving(seed, np.where(DAYS % 1 < 0.5, 0.01, 0.03)),
    "dawn and dusk": lambda seed: moving(seed, 0.02 - 0.01 * np.cos(2 * np.pi * DAYS)),
    "steady": lambda seed: moving(seed, np.full(DECISIONS, 0.04)),
    "late arm": worlds.late_arm,
}


def watch(client: Client, world: World, seed: int, every: int, tally: Counter) -> None:
    """Look after every few batches, and count a run that names a false winner at any look."""
    winners, batches = set(), itertools.count()
    with served(client, world, "run") as player:

        def look() -> None:
            analysis = client.bandit("run").analysis()
            winners.update(each.leader for each in analysis.buckets if each.status == "settled")
            if analysis.summary.overall_settled:
                winners.add(analysis.summary.overall_leader)

        def looking(batch: Batch) -> object:
            if next(batches) % every == 0:
                look()
            return player(batch)

        arms = play(world, looking, seed)[-DECISIONS // 10 :]
        look()
    final = world.rates[-1]
    count(tally, "runs with a false winner", any(not_best(final, int(arm)) for arm in winners))
    count(tally, "worse arms' traffic at the end", (final[arms] < final.max()).mean())


def count(tally: Counter, name: str, flags: object) -> None:
    tally[name] += np.sum(flags)
    tally[name, "of"] += np.size(flags)


def rows_with(world: World, bucket: BucketFigures) -> np.ndarray:
    if bucket.feature in world.named:
        return world.named[bucket.feature] == bucket.value
    numbers = world.numbers[bucket.feature]
    if not bucket.value:
        return np.isnan(numbers)
    ends = [float(end) for end in bucket.value.split(" to ")]
    return (numbers >= ends[0]) & (numbers <= ends[-1])


def score(world: World, real: set[str] | None, analysis: Analysis, tally: Counter) -> None:
    for each in analysis.features:
        is_real = real is None or each.name in real
        count(tally, "real features that matter" if is_real else "noise that matters", each.matters)
    overall, leader = world.rates.mean(axis=0), int(analysis.summary.overall_leader)
    if analysis.summary.overall_settled:
        count(tally, "overall winners that are wrong", not_best(overall, leader))
    cells, any_wrong = analysis.cells.columns, False
    for bucket in analysis.buckets:
        if not (rows := rows_with(world, bucket)).any():  # It is known only by its hash.
            continue
        truth, own = world.rates[rows].mean(axis=0), cells["bucket"] == bucket.bucket
        rates = truth[cells["arm"][own].astype(int)]
        covered = (cells["low"][own] <= rates) & (rates <= cells["high"][own])
        if bucket.status == "starved":
            count(tally, "coverage, starved", covered)
            continue
        count(tally, "coverage", covered)
        count(tally, "coverage, leaders", covered[0])
        if np.ptp(truth) > 0:
            chances = cells["probability_best"][own]
            for low, high in itertools.pairwise(BANDS):
                inside = (low < chances) & (chances <= high)
                count(tally, f"chances of {low:4.0%} to {high:.0%}: stated", chances[inside])
                count(
                    tally,
                    f"chances of {low:4.0%} to {high:.0%}: best",
                    rates[inside] == truth.max(),
                )
        count(tally, "values settled", bucket.status == "settled")
        if bucket.status == "settled":
            count(tally, "winners that are wrong", wrong := not_best(truth, int(bucket.leader)))
            any_wrong |= wrong
        if bucket.differs:
            count(tally, "differs that is wrong", truth[int(bucket.leader)] <= truth[leader])
    count(tally, "analyses with a wrong winner", any_wrong)


def not_best(rates: np.ndarray, arm: int) -> bool:
    return bool(rates[arm] <= np.delete(rates, arm).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", help=", ".join(map(repr, WORLDS | WATCHED)))
    parser.add_argument("--every", type=int, default=1, help="batches between looks")
    parser.add_argument("--runs", type=int, default=10)
    asked = parser.parse_args()
    with temporary_server("--seed", "1") as server, Client(server.address, timeout=120) as client:
        for name in asked.worlds or WORLDS | WATCHED:
            tally = Counter()
            for seed in range(FIRST_SEED, FIRST_SEED + asked.runs):
                if name in WATCHED:
                    watch(client, WATCHED[name](seed), seed, asked.every, tally)
                    continue
                make, real = WORLDS[name]
                with served(client, world := make(seed), "run") as player:
                    play(world, player, seed)
                    score(world, real, client.bandit("run").analysis(), tally)
            print(name)
            for figure in sorted(each for each in tally if isinstance(each, str)):
                hits, total = tally[figure], tally[figure, "of"]
                print(
                    f"  {figure:<32} {hits / max(total, 1):6.1%}  {hits:,.0f} of {total:,}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
