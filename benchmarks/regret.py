"""How well betabucket learns: each figure beside its target. Run it with `make bench-regret`."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import regret_worlds as worlds
from benchmarks.regret_served import served_regrets
from betabucket import Client, Prior
from betabucket_cli.serving.server_process import temporary_server
from betabucket_cli.simulation.contenders import Contender, Setup
from betabucket_cli.simulation.options import PolicyName
from betabucket_cli.simulation.play import margin
from betabucket_cli.simulation.world import World
from betabucket_server.model.arrays.types import Floats

SEED = 2027  # not one that the estimator was tuned on
FIVE_ARMS = {PolicyName.THOMPSON: 47.5, PolicyName.UCB1: 229, PolicyName.EPSILON_GREEDY: 251}
CHAPELLE_AND_LI = {1: 9105, 10: 9049, 32: 9451, 100: 11550}  # their Table 1, by batch
THIN_TARGETS = {0: 0.10, 0.15: None, 0.3: 0.25, 0.5: 0.45, 1: 0.75}  # by the cells' spread


class Figure(NamedTuple):
    """The ratio of a mean regret to another, or to a known figure."""

    name: str
    regrets: Floats
    reference: Floats | float
    most: float | None
    least: float = 0.0

    @property
    def ratio(self) -> float:
        return float(self.regrets.mean() / np.mean(self.reference))

    @property
    def missed(self) -> bool:
        return self.most is not None and not self.least <= self.ratio <= self.most

    def __str__(self) -> str:
        # The delta method, on runs that are paired by their luck.
        base = float(np.mean(self.reference))
        error = margin((self.regrets - self.ratio * self.reference) / base) or 0
        line = f"{self.name:<56}{self.regrets.mean():>10,.1f} /{base:>9,.1f}"
        line += f" = {self.ratio:.3f} ± {error:.3f}"
        if self.most is None:
            return line
        target = f"{self.least:.2f} to" if self.least else "at most"
        return f"{line}  {target} {self.most:.2f}  {'MISSED' if self.missed else 'met'}"


def regrets(policy: PolicyName, world: World, runs: int, setup: Setup | None = None) -> Floats:
    # Nothing here decays or waits, and a fast clock spares the work of keeping days of history.
    world = replace(world, per_second=100 * world.batch)
    return Contender(policy, setup or Setup()).play(world, runs, SEED).regrets


def against_uniform(
    name: str, world: World, runs: int, most: float, setup: Setup | None = None
) -> Figure:
    learned = regrets(PolicyName.LEARNED, world, runs, setup)
    return Figure(name, learned, regrets(PolicyName.THOMPSON, world, runs, setup), most)


def known() -> Iterator[Figure]:
    """The simulator against known results"""
    five_arms = World.of_rates([0.1, 0.2, 0.3, 0.4, 0.5])
    for policy, figure in FIVE_ARMS.items():
        yield Figure(f"five arms, {policy}", regrets(policy, five_arms, 200), figure, 1.1, 0.9)
    for batch, figure in CHAPELLE_AND_LI.items():
        world = replace(worlds.example("chapelle-li"), batch=batch)
        found = regrets(PolicyName.THOMPSON, world, 8)
        yield Figure(f"Chapelle and Li, updates every {batch}", found, figure, 1.1, 0.9)


def thin() -> Iterator[Figure]:
    """The learned prior in thin segments"""
    for spread, most in THIN_TARGETS.items():
        play = partial(regrets, world=worlds.thin_segments(spread), runs=32)
        learned, uniform = play(PolicyName.LEARNED), play(PolicyName.THOMPSON)
        better = min(uniform, play(PolicyName.ONE_BUCKET), key=np.mean)
        yield Figure(f"σ = {spread}, against Beta(1, 1)", learned, uniform, most)
        yield Figure(f"σ = {spread}, against the better fixed choice", learned, better, 1.15)


def held_out() -> Iterator[Figure]:
    """The learned prior against Beta(1, 1), in worlds that it was not tuned on"""
    for name, world in worlds.HELD_OUT.items():
        yield against_uniform(name, world, 24, 1.1)


def tables(data: Path) -> Iterator[Figure]:
    """The learned prior against Beta(1, 1), on real tables"""
    if not data.is_dir():
        print(f"skipped: the public data sets are not in {data}")
    for name, world, setup in worlds.tables(data):
        yield against_uniform(name, world, 8 if world.arms > 2 else 40, 1.1, setup)


def turnover() -> Iterator[Figure]:
    """The learned prior against Beta(1, 1), in pools that turn over, at 2%"""
    for name, world in worlds.POOLS.items():
        yield against_uniform(name, world, 8, 0.5)


def served() -> Iterator[Figure]:
    """The learned prior against Beta(1, 1), through a server"""
    cases = [
        (f"σ = {spread}", worlds.thin_segments(spread), most)
        for spread, most in THIN_TARGETS.items()
        if most is not None
    ]
    with temporary_server() as server, Client(server.address, timeout=60) as client:
        for name, world, most in [*cases, ("turnover", worlds.example("turnover"), 0.5)]:
            play = partial(served_regrets, client, world, runs=16, seed=SEED)
            yield Figure(name, play(Prior.learned()), play(Prior(1, 1)), most)


def main() -> None:
    parts: dict[str, Callable[..., Iterator[Figure]]] = {
        part.__name__: part for part in (known, thin, held_out, tables, turnover, served)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", action="append", choices=parts, help="repeat it for more parts")
    options = parser.parse_args()

    missed = 0
    for name in options.only or parts:
        print(f"\n{parts[name].__doc__}", flush=True)
        for figure in tables(options.data) if name == "tables" else parts[name]():
            print(figure, flush=True)
            missed += figure.missed
    print(f"\nTargets missed: {missed}. Each ± is a 95% interval over the runs.")


if __name__ == "__main__":
    main()
