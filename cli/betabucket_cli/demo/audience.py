"""Simulated readers, and what a bandit has learned of them so far."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from betabucket import Client, Prior, Segments

TOPICS = ["politics", "football", "recipes", "science", "travel"]
CLICK_RATES = {
    "commuters": [0.12, 0.07, 0.02, 0.05, 0.04],
    "students": [0.02, 0.07, 0.04, 0.13, 0.06],
    "parents": [0.04, 0.05, 0.11, 0.03, 0.06],
    "retirees": [0.07, 0.03, 0.06, 0.04, 0.12],
}
STEPS = 100

SEGMENTS = list(CLICK_RATES)
_RATES = np.array(list(CLICK_RATES.values()))  # [segments, topics]
BEST_TOPICS = [TOPICS[row.argmax()] for row in _RATES]
EVEN_SPLIT_RATE = float(_RATES.mean())
BEST_RATE = float(_RATES.max(axis=1).mean())

# Traffic starts as a trickle, so that the exploring can be watched.
_READERS_IN_A_SEGMENT = np.geomspace(3, 400, STEPS).astype(int)
_RECENT_STEPS = 8


@dataclass(frozen=True)
class Scene:
    step: int
    decisions: int
    clicks: int
    shares: np.ndarray  # [segments, topics]: of the segment's recent traffic
    believed_rates: np.ndarray  # [segments, topics]

    @property
    def leaders(self) -> list[tuple[str, float]]:
        """Each segment's most served topic, and its share."""
        return [(TOPICS[row.argmax()], float(row.max())) for row in self.shares]

    @property
    def recent_rate(self) -> float:
        """The click rate that the recent choices earn on average."""
        return float((self.shares * _RATES).sum(axis=1).mean())

    @property
    def lift(self) -> float:
        return self.clicks / (self.decisions * EVEN_SPLIT_RATE) - 1


def play(client: Client, seed: int | None) -> Iterator[Scene]:
    """Send a step's traffic for each scene. The server is never told the click rates."""
    prior = Prior.from_mean(0.06, strength=15)
    feed = client.create_bandit("demo", TOPICS, Segments(SEGMENTS), prior)
    rng = np.random.default_rng(seed)
    recent: deque[np.ndarray] = deque(maxlen=_RECENT_STEPS)
    decisions = clicks = 0
    for step, readers in enumerate(_READERS_IN_A_SEGMENT, start=1):
        segments = np.repeat(np.arange(len(SEGMENTS)), readers)
        batch = feed.select_batch([SEGMENTS[number] for number in segments])
        topics = np.array([TOPICS.index(str(arm)) for arm in batch.arms])
        clicked = rng.random(len(batch)) < _RATES[segments, topics]
        feed.update_batch(batch.ids, clicked)

        shares = np.zeros(_RATES.shape)
        np.add.at(shares, (segments, topics), 1 / readers)
        recent.append(shares)
        decisions, clicks = decisions + len(batch), clicks + int(clicked.sum())
        means = [{cell.arm: cell.mean for cell in feed.posteriors(name)} for name in SEGMENTS]
        believed = np.array([[by_topic[topic] for topic in TOPICS] for by_topic in means])
        yield Scene(step, decisions, clicks, np.mean(recent, axis=0), believed)
