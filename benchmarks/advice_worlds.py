"""Bandits with one fault each, with the way to follow each warning's advice; and healthy ones."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from betabucket import Features, Hashed, Prior
from betabucket.analysis import Finding

HOUR = 3600


@dataclass(frozen=True)
class World:
    """Each period is an hour."""

    rates: Callable[[np.random.Generator], np.ndarray]  # [audiences, arms]
    settings: dict[str, Any] = field(default_factory=dict)
    decisions: int = 1000  # in a period
    shares: tuple[float, ...] | None = None  # of the audiences, if they are not alike
    arm_prior: Prior | None = None
    closed_at_night: bool = False
    base: Callable[[int], float] = lambda _: 1.0  # by period: what multiplies every rate
    last_arm_joins_at: int = 0  # a period
    # What the caller does
    sends_misses: bool = True
    sends_rewards: bool = True
    stops_rewards_at: float = np.inf  # a period
    sends_for_control: bool = True
    delay: int = 0  # periods
    spoils_ids: float = 0.0


Remedy = Callable[[World, Finding], World]


def spread(mean: float, audiences: int, arms: int, strength: float = 4) -> Any:
    """Rates around a mean. `strength` is 1 / (their standard deviation / the mean)²."""
    return lambda random: random.gamma(strength, mean / strength, (audiences, arms)).clip(0, 0.9)


def one_star(random: np.random.Generator) -> np.ndarray:
    """The star takes the traffic, so the overall rate is far above that of a typical arm."""
    rates = spread(0.01, 1, 300)(random)
    rates[0, :3] = 0.1
    return rates


def hot_and_cold(random: np.random.Generator) -> np.ndarray:
    """Most of the traffic seldom clicks, and most of the clicks come from the rest."""
    return np.vstack([spread(0.003, 4, 30)(random), spread(0.25, 20, 30)(random)])


def changed(**changes: Any) -> Remedy:
    return lambda world, _: replace(world, **changes)


def configured(**settings: Any) -> Remedy:
    return lambda world, _: replace(world, settings=world.settings | settings)


def suggested_prior(world: World, finding: Finding) -> World:
    mean, strength = re.findall(r"from_mean\((.*), strength=(.*)\)", finding.advice)[0]
    return configured(prior=Prior.from_mean(float(mean), float(strength)))(world, finding)


PLAIN = World(spread(0.2, 2, 5))
WINDOWED = replace(PLAIN, settings={"attribution_window": HOUR / 2}, sends_misses=False)
CONTROLLED = replace(PLAIN, settings={"exploration_ratio": 0.7})
RARE_CLICKS = World(spread(0.01, 2, 40, strength=1))
HOT_AND_COLD = World(hot_and_cold, decisions=3000, shares=(0.2,) * 4 + (0.01,) * 20)
PRIORS = {"the suggested prior": suggested_prior, "learned": configured(prior=Prior.learned())}

# Each world, the warning that it should get, and the ways to follow its advice.
FAULTY: dict[str, tuple[World, str, dict[str, Remedy]]] = {
    "misses are not sent": (
        replace(PLAIN, sends_misses=False),
        "only_clicks",
        {"send them": changed(sends_misses=True), "a window": configured(**WINDOWED.settings)},
    ),
    "clicks are not sent": (
        replace(WINDOWED, sends_rewards=False),
        "no_rewards",
        {"send them": changed(sends_rewards=True)},
    ),
    "clicks stop at once": (
        replace(WINDOWED, stops_rewards_at=1, rates=spread(0.05, 10, 10)),
        "rewards_stopped",
        {"send them": changed(stops_rewards_at=np.inf)},
    ),
    "clicks outlast the window": (
        replace(WINDOWED, delay=2),
        "late_rewards",
        {"lengthen it": configured(attribution_window=2.5 * HOUR)},
    ),
    "ids are cut short": (
        World(spread(0.2, 10, 10), spoils_ids=0.9),
        "unknown_rewards",
        {"pass them whole": changed(spoils_ids=0.0)},
    ),
    "control is not reported": (
        replace(CONTROLLED, sends_for_control=False),
        "sample_ratio",
        {"report it": changed(sends_for_control=True)},
    ),
    "control's clicks are not sent": (
        replace(
            WINDOWED, settings=WINDOWED.settings | CONTROLLED.settings, sends_for_control=False
        ),
        "one_sided",
        {"send them": changed(sends_for_control=True)},
    ),
    "1% rates, flat prior": (RARE_CLICKS, "prior_far", PRIORS),
    "hot and cold segments, flat prior": (HOT_AND_COLD, "prior_far", PRIORS),
    "20% rates, firm prior of 1%": (
        World(spread(0.2, 5, 20), {"prior": Prior.from_mean(0.01, 500)}),
        "prior_far",
        PRIORS,
    ),
    "a worse arm joins as the base rate triples": (
        World(
            lambda _: np.array([[0.04, 0.028]]),
            base=lambda period: 3.0 if period >= 4 else 1.0,
            last_arm_joins_at=4,
        ),
        "base_rate",
        {"learned": PRIORS["learned"]},
    ),
    "500 thin segments": (
        World(lambda random: spread(0.1, 1, 10)(random) * spread(1, 500, 10, 50)(random)),
        "starved",
        {"learned": PRIORS["learned"]},
    ),
    "40 countries in 8 buckets": (
        World(spread(0.2, 40, 5), {"buckets": Hashed(["audience"], 8)}),
        "collisions",
        {
            "Features": configured(buckets=Features(["audience"])),
            "more buckets": configured(buckets=Hashed(["audience"], 4096)),
        },
    ),
}

HEALTHY: dict[str, World] = {
    "plain": PLAIN,
    "a window, and slow clicks": replace(
        WINDOWED, settings={"attribution_window": 2.5 * HOUR}, delay=2
    ),
    "a control group": CONTROLLED,
    "closed at night": replace(PLAIN, closed_at_night=True),
    "a daily wave": replace(PLAIN, base=lambda period: 1 + 0.2 * np.sin(period * np.pi / 12)),
    "a better arm joins": World(lambda _: np.array([[0.1, 0.12, 0.15]]), last_arm_joins_at=4),
    "a half-life": replace(PLAIN, settings={"half_life": 3 * HOUR}),
    "1% of ids are lost": replace(PLAIN, spoils_ids=0.01),
    "hashed": replace(PLAIN, settings={"buckets": Hashed(["audience"], 4096)}),
    "1% rates, prior of 1%": replace(RARE_CLICKS, settings={"prior": Prior(1, 99)}),
    "1% rates, arms' own priors": replace(RARE_CLICKS, arm_prior=Prior(1, 99)),
    "1% rates and three stars": World(one_star, {"prior": Prior(1, 80)}),
}
