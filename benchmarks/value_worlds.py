"""Shops whose arms' conversions and order values are known, and the ways to play one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from betabucket import Bandit, Client, Features, Segments


@dataclass(frozen=True)
class Shop:
    """The first two fields are by arm, or by segment and arm."""

    conversions: tuple | np.ndarray
    mean_orders: tuple | np.ndarray
    sigma: float = 1.0  # of log-normal orders
    sizes: Callable[[np.random.Generator, int], np.ndarray] | None = None  # others, of mean 1
    decisions: int = 60_000
    batch: int = 500  # decisions, after which their outcomes are reported
    outlier_at: int | None = None  # The first arm's next order after this is 1,000 times its mean.
    browsers: float = 0  # the share of decisions that are rewarded with or without an order
    has_features: bool = False  # The segment is then passed as a feature.
    settings: dict = field(default_factory=dict)

    @property
    def worths(self) -> np.ndarray:
        """The mean revenue of a decision, by segment and arm."""
        return np.atleast_2d(np.multiply(self.conversions, self.mean_orders))

    def orders(self, segments, arms, random) -> np.ndarray:
        """Each decision's revenue, or 0."""
        rates, means = (
            np.broadcast_to(each, self.worths.shape)[segments, arms]
            for each in (self.conversions, self.mean_orders)
        )
        if self.sizes:
            sizes = self.sizes(random, len(arms))
        else:
            sizes = random.lognormal(-(self.sigma**2) / 2, self.sigma, len(arms))
        return (random.random(len(arms)) < rates) * means * sizes


class Policy(NamedTuple):
    goal: str
    report: Callable[[Bandit, list[str], np.ndarray, np.ndarray], object]  # ids, rewards, revenue


def by_value(unit: float = 1) -> Policy:
    return Policy("value", lambda b, ids, won, paid: b.update_batch(ids, won, values=unit * paid))


OVER_500 = Policy("rate", lambda b, ids, _, paid: b.update_batch(ids, np.minimum(paid / 500, 1)))


def play(
    client: Client, shop: Shop, policy: Policy, seed: int
) -> Iterator[tuple[Bandit, np.ndarray, np.ndarray]]:
    """Yield the segments and arms of each batch. The control group gets the first arm."""
    random, (count, arm_count) = np.random.default_rng(seed), shop.worths.shape
    bandit = client.create_bandit(
        "shop",
        [str(arm) for arm in range(arm_count)],
        buckets=Features(["segment"]) if shop.has_features else Segments(),
        goal=policy.goal,
        **shop.settings,
    )
    outlier_at = np.inf if shop.outlier_at is None else shop.outlier_at
    try:
        for done in range(0, shop.decisions, shop.batch):
            segments = random.integers(count, size=shop.batch)
            batch = bandit.select_batch({"segment": segments} if shop.has_features else segments)
            arms = np.array([int(arm or 0) for arm in batch.arms])
            paid = shop.orders(segments, arms, random)
            if done >= outlier_at and len(rows := np.flatnonzero((arms == 0) & (paid > 0))):
                paid[rows[0]], outlier_at = 1000 * np.ravel(shop.mean_orders)[0], np.inf
            policy.report(
                bandit, batch.ids, (paid > 0) | (random.random(shop.batch) < shop.browsers), paid
            )
            yield bandit, segments, arms
    finally:
        client.delete_bandit("shop")


class Result(NamedTuple):
    lost: float  # expected revenue, against the best arm of each segment
    best_share: float
    late_best_share: float  # in the last tenth


def outcome(client: Client, shop: Shop, policy: Policy, seed: int) -> Result:
    segments, arms = np.hstack([each[1:] for each in play(client, shop, policy, seed)])
    losses = shop.worths.max(axis=1)[segments] - shop.worths[segments, arms]
    return Result(losses.sum(), np.mean(losses == 0), np.mean(losses[-len(losses) // 10 :] == 0))


def lost_by_even_split(shop: Shop) -> float:
    return shop.decisions * float(np.mean(shop.worths.max(axis=1) - shop.worths.mean(axis=1)))
