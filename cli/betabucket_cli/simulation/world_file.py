"""Reads a world from TOML. docs/simulator.md describes the keys."""

import math
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from betabucket_cli.configuration.toml_file import Section
from betabucket_cli.simulation.options import MOST_DECISIONS
from betabucket_cli.simulation.rates import BetaRates, ListedRates, LogitRates, Taste
from betabucket_cli.simulation.world import SEGMENT, Drift, World
from betabucket_cli.wording import quoted

_SOURCES = ("rates", "segments", "logit_rates", "beta_rates")
_MOST_MEMBERS = 1_000_000
_MOST_FEATURE_VALUES = 10_000_000

# The keys that hold a number, and their ranges. A range of ints takes only whole numbers.
Ranges = dict[str, tuple[float, float]]
_PACE: Ranges = {
    "decisions": (1, MOST_DECISIONS),
    "batch": (1, MOST_DECISIONS),
    "delay": (0, MOST_DECISIONS),
    "per_second": (1e-3, 1e9),
    "turnover": (0.0, 1.0),
}
_DRIFT: Ranges = {"every": (1, MOST_DECISIONS), "places": (1, _MOST_MEMBERS)}
_SIZE: Ranges = {"arms": (1, _MOST_MEMBERS), "segments": (1, _MOST_MEMBERS), "skew": (0.0, 10.0)}
_BETA: Ranges = {"alpha": (0.01, 1e12), "beta": (0.01, 1e12)}
_LOGIT: Ranges = {
    "typical": (1e-9, 1 - 1e-9),
    "arm_spread": (0.0, 10.0),
    "segment_spread": (0.0, 10.0),
    "cell_spread": (0.0, 10.0),
    "opposite": (0.0, 1.0),
    "outstanding": (0.0, 1.0),
    "outstanding_lift": (0.0, 10.0),
}
_FEATURE: Ranges = {
    "values": (1, _MOST_MEMBERS),
    "low": (-1e38, 1e38),
    "high": (-1e38, 1e38),
    "spread": (0.0, 10.0),
}


def read_world(path: Path) -> World:
    document = Section.load(path)
    document.allow([*_SOURCES, *_PACE, "drift"])
    match [key for key in _SOURCES if key in document]:
        case ["rates"]:
            world = World.of_rates(_rates(document))
        case ["segments"]:
            world = _listed_segments(document.section("segments"))
        case ["logit_rates"]:
            world = _logit_world(document.section("logit_rates"))
        case ["beta_rates"]:
            size, shape = _size_and_shape(document.section("beta_rates"), _BETA, required=_BETA)
            world = World.of_ranked_segments(BetaRates(**shape), **size)
        case _:
            raise document.error(None, f"a world has just one of {', '.join(_SOURCES)}")
    if "drift" in document:
        drift = document.section("drift")
        drift.allow(_DRIFT)
        world = replace(world, drift=Drift(**_numbers(drift, _DRIFT, required=["every"])))
    return replace(world, **_numbers(document, _PACE))


def _numbers(section: Section, ranges: Ranges, required: Collection[str] = ()) -> dict[str, Any]:
    numbers = {}
    for key, (low, high) in ranges.items():
        if key in section or key in required:
            numbers[key] = value = section.whole(key) if type(low) is int else section.number(key)
            if not low <= value <= high:
                raise section.error(
                    key, f"{value} is out of range; use {low:,.12g} to {high:,.12g}"
                )
    return numbers


def _size_and_shape(
    section: Section, shape: Ranges, required: Collection[str], *others: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    section.allow([*_SIZE, *shape, *others])
    return _numbers(section, _SIZE, required=["arms"]), _numbers(section, shape, required)


def _logit_world(section: Section) -> World:
    """The segments' features are drawn once, and are the same in every run."""
    size, shape = _size_and_shape(section, _LOGIT, ["typical"], "features")
    world = World.of_ranked_segments(LogitRates(**shape), **size)
    if "features" not in section:
        return world
    features, random = section.section("features"), np.random.default_rng(0)
    if len(features.values) * world.contexts > _MOST_FEATURE_VALUES:
        raise features.error(None, "these are too many to hold; have fewer, or fewer segments")
    texts, numbers, tastes = {}, {}, []
    for name in features.values:
        feature = features.section(name)
        feature.allow(_FEATURE)
        if ("values" in feature) == ("low" in feature or "high" in feature):
            raise feature.error(None, "give a count of values or, for a number, low and high")
        given = _numbers(feature, _FEATURE, [] if "values" in feature else ["low", "high"])
        spread = given.get("spread", 0.0)
        if "values" in given:
            indexes = random.integers(given["values"], size=world.contexts)
            texts[name] = list(map(str, indexes.tolist()))
            tastes.append(Taste(spread, indexes))
        else:
            shares = random.random(world.contexts)
            numbers[name] = given["low"] + shares * (given["high"] - given["low"])
            texts[name] = list(map(str, numbers[name].tolist()))
            tastes.append(Taste(spread, (shares - 0.5) * math.sqrt(12)))  # its variance was 1/12
    rates = LogitRates(**shape, tastes=tuple(tastes))
    return replace(world, features={**world.features, **texts}, numbers=numbers, rates=rates)


def _rates(section: Section) -> list[float]:
    rates = section.values.get("rates")
    if not isinstance(rates, list) or not rates:
        raise section.error("rates", "give a rate for each arm, such as [0.02, 0.05]")
    for rate in rates:
        if type(rate) not in (int, float) or not 0 <= rate <= 1:
            raise section.error("rates", f"{quoted(rate)} is not a rate from 0 to 1")
    return rates


def _listed_segments(listed: Section) -> World:
    segments = [listed.section(name) for name in listed.values]
    if not segments:
        raise listed.error(None, "no segment is declared; start one with [segments.NAME]")
    rates, traffic, features = [], [], []
    numeric: dict[str, bool] = {}
    for segment in segments:
        segment.allow(["rates", "traffic", "features"])
        rates.append(_rates(segment))
        if len(rates[-1]) != len(rates[0]):
            problem = f"there are {len(rates[-1])} rates here, but {len(rates[0])} in the first"
            raise segment.error("rates", problem)
        traffic.append(_numbers(segment, {"traffic": (1e-12, 1e12)}).get("traffic", 1.0))
        features.append(_features(segment, numeric))
    columns = {name: [each.get(name, "") for each in features] for name in numeric}
    texts = {name: list(map(str, values)) for name, values in columns.items()}
    numbers = {
        name: np.array([math.nan if value == "" else value for value in values], float)
        for name, values in columns.items()
        if numeric[name]
    }
    source = ListedRates(np.array(rates, float))
    return World(
        {SEGMENT: list(listed.values)} | texts, np.array(traffic), len(rates[0]), source, numbers
    )


def _features(segment: Section, numeric: dict[str, bool]) -> dict[str, str | float]:
    """A feature is text or a number as it first was, which `numeric` remembers."""
    if "features" not in segment:
        return {}
    features = segment.section("features")
    for name, value in features.values.items():
        numeric.setdefault(name, type(value) in (int, float))
    return {
        name: features.number(name) if numeric[name] else features.text(name)
        for name in features.values
    }
