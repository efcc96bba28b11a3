"""The worlds of the regret benchmark."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from betabucket_cli.simulation.contenders import Setup
from betabucket_cli.simulation.labelled import read_labelled
from betabucket_cli.simulation.rates import ListedRates, LogitRates
from betabucket_cli.simulation.world import SEGMENT, World
from betabucket_cli.simulation.world_file import read_world
from examples import upworthy

EXAMPLES = Path(__file__).parents[1] / "examples" / "worlds"


def example(name: str) -> World:
    return read_world(EXAMPLES / f"{name}.toml")


def thin_segments(cell_spread: float) -> World:
    world = example("thin-segments")
    assert isinstance(world.rates, LogitRates)
    return replace(world, rates=replace(world.rates, cell_spread=cell_spread))


def _ranked(segments: int, arms: int, rates: LogitRates, decisions: int, batch: int) -> World:
    world = World.of_ranked_segments(rates, arms, segments)
    return replace(world, decisions=decisions, batch=batch)


# The estimator's constants were chosen without sight of these.
HELD_OUT = {
    "3 segments, 6 arms, 8%": _ranked(3, 6, LogitRates(0.08, 0.4, 0.5, 0.4), 60_000, 150),
    "2,000 segments, 8 arms, 10%": _ranked(2000, 8, LogitRates(0.1, 0.3, 0.6, 0.2), 100_000, 500),
    "12 segments, 150 arms, 3%": _ranked(12, 150, LogitRates(0.03, 0.6, 0.2, 0.3), 150_000, 500),
    "25 segments, 12 arms, 0.1%": _ranked(25, 12, LogitRates(0.001, 0.6, 0.3, 0.3), 600_000, 2000),
    "40 segments, 7 arms, 90%": _ranked(40, 7, LogitRates(0.9, 0.6, 0.4, 0.4), 40_000, 200),
    "15 unrelated segments, 40%": _ranked(15, 6, LogitRates(0.4, 0, 0.2, 1.2), 30_000, 150),
    "4 segments, half opposite": _ranked(4, 8, LogitRates(0.06, 0.7, opposite=0.5), 80_000, 200),
    "30 segments, 3 opposite": _ranked(30, 12, LogitRates(0.05, 0.7, opposite=0.1), 200_000, 500),
    "1 outstanding arm in 80": _ranked(
        8, 80, LogitRates(0.015, 0.05, outstanding=1 / 80, outstanding_lift=1.1), 150_000, 500
    ),
}

POOLS = {
    "100 arms, one replaced in 500": example("turnover"),
    "50 arms, one in 250": replace(example("turnover"), arms=50, turnover=1 / 250),
    "20 arms, one in 1,000": replace(example("turnover"), arms=20, turnover=1 / 1000),
    "20 arms, one in 1,000, 10 segments": replace(
        _ranked(10, 20, LogitRates(0.017, cell_spread=0.2), 200_000, 200), turnover=1 / 1000
    ),
}

# The file, its label, the features, and the number of hash buckets if they are hashed. The
# constants were chosen with the first two in sight.
_TABLES = [
    ("mushroom.csv", "class", ["odor"], None),
    ("mushroom.csv", "class", ["odor", "spore_print_color"], None),
    ("mushroom.csv", "class", ["gill_color", "ring_type"], None),
    ("mushroom.csv", "class", ["odor", "cap_shape", "population"], 256),
    ("adult.csv", "occupation", ["education", "income"], None),
    ("adult.csv", "occupation", ["age", "education", "workclass"], 1024),
]


def _headline_tests(path: Path, count: int = 80, headlines: int = 4) -> World:
    """The first tests with so many headlines, side by side, at their own traffic and rates."""
    tests = [test for test in upworthy.read_tests(path) if len(test.click_rates) == headlines]
    tests = tests[:count]
    traffic = np.array([test.impressions for test in tests], float)
    rates = ListedRates(np.array([test.click_rates for test in tests]))
    world = World({SEGMENT: [test.name for test in tests]}, traffic, headlines, rates)
    batch = upworthy.DECISIONS_BETWEEN_UPDATES * len(tests)
    return replace(world, decisions=int(traffic.sum()), batch=batch)


def tables(data: Path) -> Iterator[tuple[str, World, Setup]]:
    if (path := data / "upworthy.csv").is_file():
        yield "upworthy.csv, 80 tests of four headlines", _headline_tests(path), Setup()
    for file, label, features, count in _TABLES:
        if (data / file).is_file():
            world = replace(read_labelled(data / file, label, features), batch=50)
            name = f"{file} by {', '.join(features)}"
            if count is None:
                yield name, world, Setup()
            else:
                yield f"{name} in {count:,}", world, Setup().hashed_into(count, world)
