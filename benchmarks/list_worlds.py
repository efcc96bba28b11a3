"""Readers who look at the top of a list more than its end, played through a real server."""

from typing import Literal, NamedTuple

import numpy as np

from betabucket import Bandit, Client
from betabucket_server.model.arrays.types import Floats, Ints

Policy = Literal["learned", "equal"]
BATCH = 500  # lists between one update and the next
OFTEN = 0.25  # of a segment's lists


class World(NamedTuple):
    attention: Floats  # the chance that each place is looked at
    arms: int
    rates: tuple[float, float] = (0.01, 0.1)  # An arm's is uniform between these.
    segments: int = 1  # each with rates of its own
    stops_at_a_click: bool = False


def falling(places: int, power: float = 1.0) -> Floats:
    return np.arange(1.0, places + 1) ** -power


WORLDS = {
    "1/place, 10 of 50": World(falling(10), 50),
    "1/place, 5 of 20": World(falling(5), 20),
    "1/√place, 10 of 30": World(falling(10, 0.5), 30, (0.02, 0.15)),
    "1/place², 3 of 10": World(falling(3, 2), 10, (0.02, 0.15)),
    "0.75 a place, 8 of 40": World(0.75 ** np.arange(8), 40),
    "a fold after 3, 6 of 30": World(np.array([1, 0.9, 0.8, 0.3, 0.25, 0.2]), 30),
    "1/place, 5 of 20, in 10 segments": World(falling(5), 20, segments=10),
    "no bias, 5 of 20": World(np.ones(5), 20),
    "stops at a click, 5 of 20": World(np.ones(5), 20, (0.02, 0.2), stops_at_a_click=True),
}


class Run(NamedTuple):
    """Clicks are those to be expected, as a share of the best list's. Errors are the largest."""

    late_clicks: float  # in the last quarter
    all_clicks: float
    rate_error: float  # among the arms that were shown often
    weight_error: float


def _chances(world: World, rates: Floats) -> Floats:
    """From the rates of the arms in each list, to the chance of a click at each place."""
    if not world.stops_at_a_click:
        return rates * world.attention
    return np.asarray(rates * np.cumprod(1 - rates, axis=1) / (1 - rates))


def _clicks(world: World, rates: Floats, random: np.random.Generator) -> Floats:
    clicked = random.random(rates.shape) < rates * world.attention
    if world.stops_at_a_click:
        clicked &= clicked.cumsum(axis=1) == 1
    return clicked.astype(np.float64)


def play_lists(client: Client, world: World, policy: Policy, lists: int, seed: int) -> Run:
    random, length = np.random.default_rng(seed), len(world.attention)
    rates = random.uniform(*world.rates, (world.segments, world.arms))
    best = _chances(world, -np.sort(-rates)[:, :length]).sum(axis=1)
    numbers = {str(arm): arm for arm in range(world.arms)}
    feed = client.create_bandit(f"{policy}-{seed}", list(numbers), position_weights=policy)
    shares, attention = [], np.zeros(length)
    for _ in range(lists // BATCH):
        segments = random.integers(world.segments, size=BATCH)
        pages = feed.select_top_batch(segments.tolist(), length)
        arms: Ints = np.array([numbers[arm] for page in pages.arms for arm in page])
        shown = rates[segments[:, None], arms.reshape(BATCH, length)]
        ids = [each for page in pages.ids for each in page]
        feed.update_batch(ids, _clicks(world, shown, random).ravel())
        shares.append(_chances(world, shown).sum() / best[segments].sum())
        attention += (_chances(world, shown) / shown).mean(axis=0)
    errors = _errors(feed, rates, attention / attention[0], OFTEN * lists / world.segments)
    client.delete_bandit(feed.name)
    return Run(float(np.mean(shares[-len(shares) // 4 :])), float(np.mean(shares)), *errors)


def _errors(feed: Bandit, rates: Floats, attention: Floats, often: float) -> tuple[float, float]:
    analysis = feed.analysis()
    read = [
        cell.rate / rates[int(str(cell.bucket)), int(cell.arm)]
        for cell in analysis.cells
        if cell.trials >= often
    ]
    weights = np.array([each.weight for each in analysis.positions] or 1.0)
    return np.abs(np.array(read) - 1).max(), np.abs(weights / attention - 1).max()


class Ranked(NamedTuple):
    """A ranker scores ten stories from 3% down to 1.2%, and is right about all but the last."""

    attention: Floats
    last_rate: float
    protected_slots: int
    max_explored: int = 1


RANKED = {
    "1/place, the best story": Ranked(falling(10), 0.06, 0),
    "1/place, the best story, 3 explored": Ranked(falling(10), 0.06, 0, 3),
    "1/place, the best story, 4 protected": Ranked(falling(10), 0.06, 4),
    "no bias, the best story": Ranked(np.ones(10), 0.06, 0),
    "no bias, a poor story, 4 protected": Ranked(np.ones(10), 0.012, 4),
}


def play_rerank(client: Client, world: Ranked, policy: Policy, lists: int, seed: int) -> Ints:
    """Return the last story's place in each of the last quarter of the lists."""
    random, items = np.random.default_rng(seed), [str(item) for item in range(10)]
    scores = np.linspace(0.03, 0.012, 10)
    rates = np.append(scores[:-1], world.last_rate)
    feed = client.create_bandit(
        f"{policy}-{seed}",
        items,
        protected_slots=world.protected_slots,
        max_explored=world.max_explored,
        position_weights=policy,
    )
    last_places: list[int] = []
    for batch in range(lists // BATCH):
        pages = feed.rerank_batch([None] * BATCH, items, scores=scores.tolist(), weight=1)
        arms = np.array([int(arm) for page in pages.arms for arm in page], np.int64)
        places = np.array([place for page in pages.positions for place in page], np.int64)
        clicks = random.random(len(arms)) < rates[arms] * world.attention[places - 1]
        feed.update_batch([each for page in pages.ids for each in page], clicks)
        if batch * BATCH >= 0.75 * lists:
            last_places += [page.index(items[-1]) + 1 for page in pages.items]
    client.delete_bandit(feed.name)
    return np.array(last_places)


class Slotted(NamedTuple):
    """Five stories, with rates from 6% down to 2%, compete for a slot in a list of ten others."""

    attention: Floats
    slots: tuple[int, ...] = (6,)  # Each call has one of them, at random.


_NOW_AND_THEN_FIRST = (1, *[6] * 9)
SLOTTED = {
    "1/place, fixed": Slotted(falling(10)),
    "1/√place, fixed": Slotted(falling(10, 0.5)),
    "no bias, fixed": Slotted(np.ones(10)),
    "1/place, a tenth in the first": Slotted(falling(10), _NOW_AND_THEN_FIRST),
    "1/√place, a tenth in the first": Slotted(falling(10, 0.5), _NOW_AND_THEN_FIRST),
    "no bias, a tenth in the first": Slotted(np.ones(10), _NOW_AND_THEN_FIRST),
}


def play_slot(
    client: Client, world: Slotted, policy: Policy, lists: int, seed: int
) -> tuple[float, float]:
    """Return the rate that the best story reads, and all clicks as a share of what it would get."""
    random, rates = np.random.default_rng(seed), np.linspace(0.06, 0.02, 5)
    feed = client.create_bandit(
        f"{policy}-{seed}",
        list("01234"),
        protected_slots=min(4, min(world.slots) - 1),
        position_weights=policy,
    )
    shares = []
    for slot in random.choice(world.slots, lists // BATCH).tolist():
        pages = feed.rerank_batch([None] * BATCH, list("abcdefghij"), slot=slot)
        shown = rates[[int(arm) for (arm,) in pages.arms]]
        clicks = random.random(BATCH) < shown * world.attention[slot - 1]
        feed.update_batch([each for (each,) in pages.ids], clicks)
        shares.append(shown.mean() / rates[0])
    read = next(cell.rate for cell in feed.analysis().cells if cell.arm == "0")
    client.delete_bandit(feed.name)
    return read, float(np.mean(shares))
