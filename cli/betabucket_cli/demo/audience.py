"""Simulated readers, and what a bandit has learned of them so far."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from betabucket import Bandit, Client, Prior, Segments

TOPICS = ["politics", "football", "recipes", "science", "travel"]
CLICK_RATES = {
    "commuters": [0.12, 0.07, 0.02, 0.05, 0.04],
    "students": [0.02, 0.07, 0.04, 0.13, 0.06],
    "parents": [0.04, 0.05, 0.11, 0.03, 0.06],
    "retirees": [0.07, 0.03, 0.06, 0.04, 0.12],
}
STEPS = 100

_RATES = np.array(list(CLICK_RATES.values()))
EVEN_SPLIT_RATE = float(_RATES.mean())
BEST_RATE = float(_RATES.max(axis=1).mean())

# Traffic starts as a trickle, so that the exploring can be watched.
_READERS_IN_A_SEGMENT = np.geomspace(3, 400, STEPS).astype(int)
_RECENT_STEPS = 8


@dataclass(frozen=True)
class Standing:
    """One topic in one segment."""

    topic: str
    share: float  # of the segment's recent traffic
    believed_rate: float
    true_rate: float


@dataclass(frozen=True)
class Segment:
    name: str
    standings: list[Standing]

    @property
    def leader(self) -> Standing:
        return max(self.standings, key=lambda standing: standing.share)

    @property
    def best(self) -> Standing:
        return max(self.standings, key=lambda standing: standing.true_rate)


@dataclass(frozen=True)
class Scene:
    step: int
    decisions: int
    clicks: int
    segments: list[Segment]

    @property
    def recent_rate(self) -> float:
        """The click rate that the recent choices earn on average."""
        earned = (each.share * each.true_rate for s in self.segments for each in s.standings)
        return sum(earned) / len(self.segments)

    @property
    def lift(self) -> float:
        return self.clicks / (self.decisions * EVEN_SPLIT_RATE) - 1


def play(client: Client, seed: int | None) -> Iterator[Scene]:
    """Send a step's traffic for each scene. The server is never told the click rates."""
    names = np.array(list(CLICK_RATES))
    feed = client.create_bandit(
        "demo", TOPICS, Segments(list(CLICK_RATES)), Prior.from_mean(0.06, strength=15)
    )
    rng = np.random.default_rng(seed)
    recent: deque[np.ndarray] = deque(maxlen=_RECENT_STEPS)
    decisions = clicks = 0
    for step, readers in enumerate(_READERS_IN_A_SEGMENT, start=1):
        segments = np.repeat(np.arange(len(names)), readers)
        batch = feed.select_batch(names[segments].tolist())
        topics = np.array([TOPICS.index(str(arm)) for arm in batch.arms])
        clicked = rng.random(len(batch)) < _RATES[segments, topics]
        feed.update_batch(batch.ids, clicked)

        shares = np.zeros(_RATES.shape)
        np.add.at(shares, (segments, topics), 1 / readers)
        recent.append(shares)
        decisions, clicks = decisions + len(batch), clicks + int(clicked.sum())
        by_segment = zip(CLICK_RATES, np.mean(recent, axis=0).tolist(), strict=True)
        yield Scene(step, decisions, clicks, [_segment(feed, *each) for each in by_segment])


def _segment(feed: Bandit, name: str, shares: list[float]) -> Segment:
    believed = {cell.arm: cell.mean for cell in feed.posteriors(name)}
    columns = zip(TOPICS, shares, CLICK_RATES[name], strict=True)
    return Segment(
        name, [Standing(arm, share, believed[arm], rate) for arm, share, rate in columns]
    )
