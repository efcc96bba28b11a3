"""Worlds whose arms' rates are known in every period, and a bandit that plays one in process."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from betabucket_server.model.buckets import Hashed
from betabucket_server.model.settings import Settings
from betabucket_server.service import managing
from betabucket_server.service.columns import Contexts
from betabucket_server.service.deciding import selecting
from betabucket_server.service.deciding.batch import Batch
from betabucket_server.service.learning import updating
from betabucket_server.service.live import LiveBandit
from betabucket_server.service.refitting import refit
from betabucket_server.service.unstored import unstored_bandit

PERIODS = 100
PERIOD = 3600.0  # seconds
START = 1_800_000_000.0


def steady(_: int) -> float:
    return 1.0


@dataclass(frozen=True)
class World:
    rates: tuple[float, ...] | np.ndarray  # by arm, or by bucket and arm, at a base of 1
    base: Callable[[int], float] = steady  # by period: what multiplies every rate
    joins: int = 0  # the period in which the last arm is added
    buckets: int = 1
    decisions: int = 1000  # in a period
    delay: float = 0  # A miss is reported at once, and raised so many periods later on average.
    spread: float = 0  # if rewards are fractions, their standard deviation
    settings: dict = field(default_factory=dict)

    @property
    def table(self) -> np.ndarray:
        return np.broadcast_to(self.rates, (self.buckets, np.shape(self.rates)[-1]))


def play(world: World, seed: int, periods: int = PERIODS) -> Iterator[LiveBandit]:
    """Yield the bandit after each period. The control group gets the first arm's rate."""
    random, rates, now = np.random.default_rng(seed), world.table, [START]
    names = [str(arm) for arm in range(rates.shape[1])]
    rule, settings = Hashed(("segment",), world.buckets), Settings(**world.settings)
    first = names[:-1] if world.joins else names
    live = unstored_bandit(first, rule, settings, lambda: now[0], random.spawn(1)[0])
    due: dict[int, list[np.ndarray]] = {}

    def report(ids: np.ndarray, rewards: np.ndarray) -> None:
        updating.report(live, ids, rewards, np.zeros(len(rewards)))

    for period in range(periods):
        now[0] += PERIOD
        if world.joins and period == world.joins:
            managing.add_arms(live, names[-1:])
        while live.tick_if_due():
            pass
        if settings.prior.learned:
            refit(live)
        buckets = random.integers(world.buckets, size=world.decisions)
        batch = Batch(Contexts(len(buckets), hash_buckets=buckets), by_number=True)
        selection = selecting.select(live, batch).selection
        ids = selection.ids
        means = rates[buckets, selection.decisions["arm"].clip(0)] * world.base(period)
        if world.spread:
            size = means * (1 - means) / world.spread**2 - 1
            report(ids, random.beta(means * size, (1 - means) * size))
        elif world.delay:
            report(ids, np.zeros(len(ids)))
            won = ids[random.random(len(ids)) < means]
            waits = random.exponential(world.delay, len(won)).round().astype(int)
            for wait in np.unique(waits).tolist():
                due.setdefault(period + wait, []).append(won[waits == wait])
            if period in due:
                won = np.concatenate(due.pop(period))
                report(won, np.ones(len(won)))
        else:
            report(ids, (random.random(len(ids)) < means).astype(float))
        yield live


def day_and_night(period: int) -> float:
    return 3.0 if period // 12 % 2 else 1.0


def step(period: int) -> float:
    return 2.0 if period >= 50 else 1.0


def trend(period: int) -> float:
    return 1 + period / 50


def bursts(period: int) -> float:
    return 8.0 if period % 17 == 9 else 1.0


def wave(period: int) -> float:
    return 1 + 0.3 * np.sin(period * 2 * np.pi / 24)


_HALF_LIFE = {"half_life": 25 * PERIOD}
_WINDOW = {"attribution_window": 8 * PERIOD}
_WORSE = (0.02, 0.016)
_LOG_ODDS = np.random.default_rng(0).normal(size=(30, 6))
_TASTES = 1 / (1 + np.exp(3 - 0.8 * _LOG_ODDS[:, :1] - 0.5 * _LOG_ODDS[:, 1:]))

# The rule's constants were chosen on these, with seeds under 1000.
TUNING_WORLDS = {
    "4%, 4%": World((0.04, 0.04)),
    "4%, 4%, 2%": World((0.04, 0.04, 0.02)),
    "three equal, day and night": World((0.01,) * 3, day_and_night),
    "a worse arm joins as the base doubles": World(_WORSE, step, joins=50),
    "4%, 5%": World((0.04, 0.05)),
    "2%, 3%, 4%, 6%": World((0.02, 0.03, 0.04, 0.06)),
    "three equal, a trend": World((0.02,) * 3, trend),
    "three equal, late rewards": World((0.04,) * 3, delay=2),
    "2%, 3%, 4%, 6%, late rewards": World((0.02, 0.03, 0.04, 0.06), delay=2),
    "an equal arm joins, late rewards": World((0.04,) * 2, joins=50, delay=2),
}
OTHER_WORLDS = {
    "two equal, a falling trend": World((0.08, 0.08), lambda period: 1 / trend(period)),
    "three equal, bursts": World((0.02,) * 3, bursts),
    "five equal, a daily wave": World((0.05,) * 5, wave),
    "three equal, day and night, decay": World((0.01,) * 3, day_and_night, settings=_HALF_LIFE),
    "a worse arm joins, decay": World(_WORSE, step, joins=50, settings=_HALF_LIFE),
    "a worse arm joins, 200 buckets": World(_WORSE, step, joins=50, buckets=200),
    "three equal, day and night, 20 buckets": World((0.01,) * 3, day_and_night, buckets=20),
    "two equal, a trend, late rewards": World((0.03,) * 2, trend, delay=1),
    "2%, 4%, late rewards": World((0.02, 0.04), delay=1),
    "three equal, day and night, a window": World(
        (0.01,) * 3, day_and_night, delay=2, settings=_WINDOW
    ),
    "equal fractions, a trend": World((0.2, 0.2), trend, decisions=100, spread=0.05),
    "fractions of 0.30 and 0.31": World((0.30, 0.31), decisions=100, spread=0.07),
    "1%, 1%, 2%, day and night": World((0.01, 0.01, 0.02), day_and_night),
    "a better arm joins as the base halves": World((0.04, 0.06), lambda t: 1 / step(t), joins=50),
    "30%, 30%": World((0.3, 0.3)),
    "4%, 4%, capped at 60%": World((0.04, 0.04), settings={"max_arm_share": 0.6}),
    "ten arms, 2% to 6%": World((*np.linspace(0.02, 0.045, 9), 0.06)),
    "2%, 4%, 6% in 20 buckets": World((0.02, 0.04, 0.06), buckets=20),
    "30 segments with tastes of their own": World(_TASTES, buckets=30),
    "4%, 4%, with a control group": World((0.04, 0.04), settings={"exploration_ratio": 0.8}),
    "2%, 4%, with a control group": World((0.02, 0.04), settings={"exploration_ratio": 0.8}),
}
