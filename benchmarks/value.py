"""What `goal="value"` earns, and how often its verdicts are wrong, through a real server."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from benchmarks.value_worlds import (
    OVER_500,
    Shop,
    by_value,
    lost_by_even_split,
    outcome,
    play,
)
from betabucket import Client, Prior
from betabucket_cli.serving.server_process import temporary_server

PRICES = Shop(conversions=(0.06, 0.02), mean_orders=(150, 900))

FIRST_SEED = 1000  # Constants were chosen on lower ones.

_random = np.random.default_rng(14)
_LEVELS = _random.lognormal(0, 0.7, (50, 1))
SHOPS = {
    "6% for 150, or 2% for 900": PRICES,
    "the same, with one order of 150,000 at the start": replace(PRICES, outlier_at=0),
    "the same, with one after 1,000 decisions": replace(PRICES, outlier_at=1000),
    "6% for 150, or 0.2% for 9,000": Shop((0.06, 0.002), (150, 9000)),
    "6% or 2% again, but most rewards earn nothing": replace(PRICES, browsers=0.5),
    "Features: two audiences that spend unalike": Shop(
        (0.04, 0.04), ((100, 250), (500, 200)), has_features=True
    ),
}
CLOSE = {
    "five fixed prices": Shop((0.08, 0.06, 0.045, 0.025, 0.012), (19, 29, 49, 79, 129), sigma=0),
    "equal orders of 80; 3%, 3.5% or 4%": Shop((0.03, 0.035, 0.04), (80, 80, 80)),
    "4% for 100, 130 or 160; σ = 1.5": Shop((0.04,) * 3, (100, 130, 160), sigma=1.5),
    "20 arms, at random": Shop(_random.uniform(0.01, 0.06, 20), _random.lognormal(5, 0.7, 20)),
    "50 segments whose orders differ in size": Shop(
        _random.uniform(0.02, 0.06, (50, 4)),
        _LEVELS * (100, 150, 220, 330) * _random.lognormal(0, 0.3, (50, 4)),
        settings={"prior": Prior.learned()},
    ),
    "Features: two audiences that convert unalike": Shop(
        ((0.06, 0.02), (0.06, 0.004)), (150, 900), has_features=True
    ),
}
# No constant was chosen with these in view.
HELD_OUT = {
    "four fixed prices": Shop((0.05, 0.036, 0.03, 0.011), (40, 70, 100, 200), sigma=0),
    "a mixture: one order in ten is 8 times the rest": Shop(
        (0.05, 0.04, 0.025),
        (90, 150, 180),
        sizes=lambda random, count: random.choice([1, 8], count, p=[0.9, 0.1]) / 1.7,
    ),
    "Pareto orders, of index 2.2": Shop(
        (0.05, 0.03, 0.02),
        (120, 200, 400),
        sizes=lambda random, count: (1 + random.pareto(2.2, count)) * 1.2 / 2.2,
    ),
    "3% for 60, 70, 80 or 110; σ = 1.3": Shop((0.03,) * 4, (60, 70, 80, 110), sigma=1.3),
}
# Every arm has the same mean revenue, and so has the control group.
_CONTROLLED = {"exploration_ratio": 0.9}
EQUAL = {
    "alike, σ = 1": Shop((0.04, 0.04), (200, 200), settings=_CONTROLLED),
    "alike, σ = 1.5": Shop((0.04, 0.04), (200, 200), sigma=1.5, settings=_CONTROLLED),
    "6% for 150, or 1% for 900": Shop((0.06, 0.01), (150, 900), settings=_CONTROLLED),
    "10 segments, σ = 1.5": Shop(np.full((10, 3), 0.05), _LEVELS[:10] * 100, sigma=1.5),
}


def _revenue(client: Client, shops: dict[str, Shop], runs: int) -> Iterator[str]:
    yield "revenue lost: by value, by revenue ÷ 500, by an even split; the best arm's share"
    for name, shop in shops.items():
        own, scaled = (
            np.array([outcome(client, shop, policy, FIRST_SEED + run) for run in range(runs)])
            for policy in (by_value(), OVER_500)
        )
        lost, shares, late = own.T
        yield (
            f"{name:50} {lost.mean():8,.0f} ± {2 * lost.std(ddof=1) / runs**0.5:6,.0f} "
            f"{scaled[:, 0].mean():8,.0f} {lost_by_even_split(shop):8,.0f}   {shares.mean():.1%}, "
            f"at least {shares.min():.1%}; in the last tenth at least {late.min():.1%}"
        )


def prices(client: Client, runs: int) -> Iterator[str]:
    return _revenue(client, SHOPS, runs)


def close(client: Client, runs: int) -> Iterator[str]:
    return _revenue(client, CLOSE, runs)


def held_out(client: Client, runs: int) -> Iterator[str]:
    return _revenue(client, HELD_OUT, runs)


def units(_: Client, runs: int) -> Iterator[str]:
    chosen = []
    for unit in (1, 1000):
        with temporary_server("--seed", "1") as server, Client(server.address, timeout=60) as own:
            chosen.append(np.hstack([arms for *_, arms in play(own, PRICES, by_value(unit), 0)]))
    changed = np.count_nonzero(chosen[0] != chosen[1])
    yield f"values × 1,000 changed {changed} of {PRICES.decisions:,} decisions"


def verdicts(client: Client, runs: int) -> Iterator[str]:
    yield "runs with a winner, and with a lift, at any of 10 looks; intervals that hold"
    for name, shop in (
        EQUAL | {"unequal: the first shop": replace(PRICES, settings=_CONTROLLED)}
    ).items():
        winners = lifts = 0
        held, lifts_held = [], []
        for seed in range(FIRST_SEED, FIRST_SEED + runs):
            batches = play(client, replace(shop, batch=2000), by_value(), seed)
            looks = [bandit.analysis() for bandit, *_ in islice(batches, 2, None, 3)]
            summaries = [each.summary for each in looks]
            winners += any(each.settled or each.overall_settled for each in summaries)
            measured = [each.lift for each in summaries if each.lift and each.lift.lift is not None]
            lifts += any(each.credible for each in measured)
            if name in EQUAL:
                lifts_held += [each.low <= 0 <= each.high for each in measured]
            held += [
                cell.value_low <= shop.worths[int(cell.bucket), int(cell.arm)] <= cell.value_high
                for each in looks
                for cell in each.cells
            ]
        of_lift = f", of lift {np.mean(lifts_held):.1%}" if lifts_held else ""
        yield f"{name:30} {winners} and {lifts} of {runs}; of cells {np.mean(held):.1%}{of_lift}"


def main() -> None:
    parts = {part.__name__: part for part in (prices, close, held_out, units, verdicts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts, help="repeat it for more parts")
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    with temporary_server("--seed", "1") as server, Client(server.address, timeout=60) as client:
        for name in options.only or parts:
            runs = options.runs * (4 if name == "verdicts" else 1)  # Their events are rare.
            for line in parts[name](client, runs):
                print(line, flush=True)


if __name__ == "__main__":
    main()
