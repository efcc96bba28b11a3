"""Whether intervals and chances are true, and the learned prior is fooled by time.

python -m benchmarks.prior_truth [--only PART] [--runs N]
"""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from benchmarks import prior_worlds as worlds
from benchmarks.prior_worlds import Run, World
from benchmarks.verdicts import unpaced
from betabucket_server.analysis.analyze import list_cells
from betabucket_server.model.arrays.types import Flags, Floats
from betabucket_server.model.settings import Prior
from betabucket_server.service.views.view import BanditView

FIRST_SEED = 5000
BIN_EDGES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)


@dataclass(frozen=True)
class Claims:
    """What analyses said of the cells that they compared, beside the truth."""

    covered: Flags
    chances: Floats
    best: Flags

    @classmethod
    def of(cls, run: Run) -> "Claims":
        cells = list_cells(BanditView(run.live), "").cells
        chances, rates = np.array(cells.probability_best), run.mean_rates
        buckets = np.repeat(cells.hash_buckets, cells.lengths)
        truth, compared = rates[buckets, np.array(cells.arms, int)], ~np.isnan(chances)
        highest = np.zeros(len(rates))
        np.maximum.at(highest, buckets[compared], truth[compared])
        covered = (np.array(cells.low) <= truth) & (truth <= np.array(cells.high))
        return cls(covered[compared], chances[compared], (truth == highest[buckets])[compared])

    @classmethod
    def joined(cls, several: Iterable["Claims"]) -> "Claims":
        columns = zip(*((each.covered, each.chances, each.best) for each in several), strict=True)
        return cls(*map(np.concatenate, columns))

    def by_bin(self) -> Floats:
        """For each bin of stated chance: its cells, the chances' sum, and the cells truly best."""
        bins, count = np.digitize(self.chances, BIN_EDGES), len(BIN_EDGES) + 1
        return np.array(
            [np.bincount(bins, each, count) for each in (None, self.chances, self.best)]
        )


def claims_in(world: World, runs: int, prior: Prior = worlds.LEARNED) -> Claims:
    """Each run is analysed a third of the way through, and at its end."""
    return Claims.joined(
        Claims.of(run.play(until))
        for run in (Run(world, FIRST_SEED + number, prior) for number in range(runs))
        for until in (world.periods // 3, world.periods)
    )


def last_arms_share(world: World, runs: int) -> Floats:
    """Of the last ten periods' traffic, in each run."""
    shown = np.array([Run(world, FIRST_SEED + number).play().shown[-10:] for number in range(runs)])
    return np.asarray(shown[..., -1].sum(axis=1) / shown.sum(axis=(1, 2)))


def learned(runs: int) -> None:
    """Coverage of 95% intervals; and points by which truth exceeds the stated chance, by bin"""
    _honesty({name: (world, worlds.LEARNED) for name, world in worlds.HELD_OUT.items()}, runs)


def right(runs: int) -> None:
    """The same, under the fixed prior that the rates are drawn from"""
    _honesty(worlds.DRAWN, runs)


def flat(runs: int) -> None:
    """The same, under Beta(1, 1) where rates are nothing like it"""
    _honesty({name: (world, worlds.FLAT) for name, world in worlds.HELD_OUT.items()}, runs)


def _honesty(played: dict[str, tuple[World, Prior]], runs: int) -> None:
    print(f"{'bins part at':<36}{''.join(f'{edge:>7.0%}' for edge in BIN_EDGES)}")
    coverages, tables = [], []
    for name, (world, prior) in played.items():
        claims = claims_in(world, runs, prior)
        coverages.append(float(claims.covered.mean()))
        tables.append(claims.by_bin() / len(claims.chances))
        _print_honesty(name, coverages[-1], tables[-1])
    _print_honesty("all, weighted alike", float(np.mean(coverages)), np.mean(tables, axis=0))


def _print_honesty(name: str, coverage: float, by_bin: Floats) -> None:
    cells, stated, best = by_bin
    gaps = "".join(
        f"{gap:>+7.1f}" for gap in 100 * (best - stated) / np.where(cells, cells, np.nan)
    )
    print(f"{name:<28}{coverage:>6.1%}{gaps}", flush=True)


def time(runs: int) -> None:
    """The share of traffic that a late arm ends with, and the runs in which that is over half"""
    for buckets in (1, 200):
        for name, world in {
            "worse, as the base rate doubles": worlds.late_arm(buckets),
            "better, as the base rate halves": worlds.late_arm(buckets, 0.05, before=0.08),
        }.items():
            shares = last_arms_share(world, runs)
            line = f"{buckets:>4} buckets, {name:<34}{shares.mean():>7.1%}"
            print(f"{line}{(shares > 0.5).mean():>7.1%}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (learned, right, flat, time)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts, help="repeat it for more parts")
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    for name in options.only or parts:
        print(f"\n{parts[name].__doc__}", flush=True)
        parts[name](options.runs)


if __name__ == "__main__":
    with unpaced():
        main()
