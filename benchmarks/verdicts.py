"""How often verdicts, lift and intervals are wrong, with a look after every period.

python -m benchmarks.verdicts [PART OF A WORLD'S NAME ...] [--runs N] [--learned]
"""

import argparse
import operator
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np

from benchmarks.verdict_worlds import OTHER_WORLDS, PERIOD, PERIODS, TUNING_WORLDS, World, play
from betabucket.v1 import analysis_service_pb2 as api
from betabucket_server.analysis import throttle
from betabucket_server.analysis.figures.lift import measure_lift
from betabucket_server.analysis.findings.base_rate import misleading_base_rate
from betabucket_server.analysis.judging import comparison
from betabucket_server.analysis.judging.judgement import Judgement
from betabucket_server.model.arrays.types import NO_INTS
from betabucket_server.model.settings import Prior
from betabucket_server.service.views.view import BanditView

FIRST_SEED = 1000  # Constants were chosen on lower ones.
WORLDS = TUNING_WORLDS | OTHER_WORLDS
COLUMNS = (
    "false winner",
    "true winner",
    "overall winner",
    "tied",
    "false tie",
    "lift",
    "base_rate",
    "coverage",
)


@contextmanager
def unpaced() -> Iterator[None]:
    """An analysis rests, and works on another thread, to let selects through. Here are none."""
    rests = SimpleNamespace(sleep=lambda _: None)
    with (
        mock.patch.object(throttle, "time", rests),
        mock.patch.object(comparison, "in_background", operator.call),
    ):
        yield


def judge(world: World, seed: int, periods: int = PERIODS, every: int = 1) -> dict[str, float]:
    """What is false counts at any look, and what is true at the last."""
    rates, found, covered = world.table, dict.fromkeys(COLUMNS, 0.0), []

    def is_best(truth: np.ndarray, arm: int) -> bool:
        return truth[arm] > np.delete(truth, arm).max()

    for period, live in enumerate(play(world, seed, periods)):
        if (period + 1) % every:
            continue
        view, cells = BanditView(live), api.CellFigures()
        judged = Judgement(view, cells)
        verdicts, truths = judged.verdicts, rates[judged.found.keys]
        if judged.overall_settled:
            found["false winner"] += not is_best(rates.mean(axis=0), judged.leader)
        right = [is_best(truths[i], verdicts.leaders[i]) for i in np.flatnonzero(verdicts.settled)]
        found["false winner"] += not all(right)
        for i in np.flatnonzero(verdicts.tied):
            found["false tie"] += truths[i].max() > 1.02 * truths[i, verdicts.leaders[i]]
        if view.ratios.min() < 1:
            found["lift"] += measure_lift(view, judged.found.tallied, NO_INTS)[0].credible
        if period % 10 == 9 and not world.delay:  # An interval is of the rewards that have come.
            covered.append(_coverage(world, cells, [world.base(t) for t in range(period + 1)]))
    return {name: float(found[name] > 0) for name in ("false winner", "false tie", "lift")} | {
        "true winner": sum(right) / world.buckets,
        "overall winner": judged.overall_settled and is_best(rates.mean(axis=0), judged.leader),
        "tied": verdicts.tied.sum() / world.buckets,
        "base_rate": len(misleading_base_rate(view, judged.found.keys)),
        "coverage": np.mean(covered or np.nan),
    }


def _coverage(world: World, cells: api.CellFigures, bases: list[float]) -> float:
    """An arm's true rate is its mean over the periods so far, weighed as the bandit weighs them."""
    ages = np.arange(len(bases))[::-1] * PERIOD / world.settings.get("half_life", np.inf)
    buckets = np.repeat(cells.hash_buckets, cells.lengths)
    truth = world.table[buckets, np.array(cells.arms, int)] * np.average(bases, weights=0.5**ages)
    return float(np.mean((cells.low <= truth) & (truth <= cells.high)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=[""])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--periods", type=int, default=PERIODS)
    parser.add_argument("--every", type=int, default=1, help="periods between looks")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--learned", action="store_true", help="use the learned prior")
    options = parser.parse_args()
    print("| world |", " | ".join(COLUMNS), "|")
    for name, world in WORLDS.items():
        if not any(part in name for part in options.worlds):
            continue
        if options.learned:
            world = replace(world, settings=world.settings | {"prior": Prior(learned=True)})
        results = defaultdict(list)
        for seed in range(options.first_seed, options.first_seed + options.runs):
            for column, value in judge(world, seed, options.periods, options.every).items():
                results[column].append(value)
        shares = (f"{np.mean(results[column]):.1%}" for column in COLUMNS)
        print(f"| {name} |", " | ".join(shares), "|", flush=True)


if __name__ == "__main__":
    with unpaced():
        main()
