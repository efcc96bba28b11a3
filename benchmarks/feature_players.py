"""Who plays the worlds of `feature_worlds`: betabucket, and Vowpal Wabbit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from benchmarks.feature_worlds import Batch, World
from betabucket import Client, Features, Prior, Segments
from betabucket_server.model import buckets
from betabucket_server.model.arrays.types import NO_FLOATS, NO_INTS
from betabucket_server.model.settings import Settings
from betabucket_server.service import managing
from betabucket_server.service.columns import Contexts, NameLists
from betabucket_server.service.deciding import selecting
from betabucket_server.service.deciding.batch import Batch as Asked
from betabucket_server.service.learning import updating
from betabucket_server.service.unstored import unstored_bandit

# Chooses an arm for each row of a batch, and returns them with the way to report their rewards.
Player = Callable[[Batch], tuple[np.ndarray, Callable[[np.ndarray], object]]]


def play(world: World, player: Player, seed: int) -> np.ndarray:
    """Return the arm of every decision."""
    random, chosen = np.random.default_rng([seed, 2]), []
    for batch in world.batches():
        arms, report = player(batch)
        report((random.random(len(arms)) < batch.rates[np.arange(len(arms)), arms]) * 1.0)
        chosen.append(arms)
    return np.concatenate(chosen)


def _on_offer(batch: Batch) -> list[str]:
    return [str(arm) for arm in np.flatnonzero(~np.isnan(batch.rates[0]))]


def _described(world: World, arms: list[str]) -> dict[str, list[str]] | None:
    rows = [world.arm_features[int(arm)] for arm in arms] if world.arm_features else []
    return {name: [row[name] for row in rows] for name in rows[0]} if rows else None


@contextmanager
def served(client: Client, world: World, name: str, features: bool = True) -> Iterator[Player]:
    """Through a server, with default settings. Without `features`, it is one bucket."""
    rule = Features([*world.named], numbers=[*world.numbers]) if features else Segments()
    bandit, known = client.create_bandit(name, buckets=rule, prior=Prior(1, 1)), set()

    def player(batch: Batch) -> tuple[np.ndarray, Callable[[np.ndarray], object]]:
        offered = _on_offer(batch)
        if new := [arm for arm in offered if arm not in known]:
            bandit.add_arms(new, features=_described(world, new) if features else None)
            known.update(new)
        contexts = batch.named | batch.numbers if features else [None] * len(batch.rates)
        made = bandit.select_batch(contexts, candidates=offered)
        return np.array(made.arms, int), lambda rewards: bandit.update_batch(made.ids, rewards)

    yield player
    client.delete_bandit(name)


def in_process(world: World, seed: int) -> Player:
    """By the same service with no network and no store, for when there are many runs."""
    rule = buckets.Features.declare(list(world.named), list(world.numbers))
    live = unstored_bandit([], rule, Settings(), lambda: 0.0, np.random.default_rng([seed, 3]))

    def player(batch: Batch) -> tuple[np.ndarray, Callable[[np.ndarray], object]]:
        offered = _on_offer(batch)
        if new := managing.missing_arms(live, offered):
            managing.add_arms(live, new, features=_described(world, new))
        texts = {name: values.tolist() for name, values in batch.named.items()}
        asked = Asked(Contexts(len(batch.rates), features=texts, numbers=batch.numbers))
        made = selecting.select(live, asked, NameLists("candidates", offered, NO_INTS)).selection
        return np.array(made.arms(), int), lambda paid: updating.report(
            live, made.ids, paid, NO_FLOATS
        )

    return player


@dataclass(frozen=True)
class Wabbit:
    """A set-up of Vowpal Wabbit. Its bins are cut with sight of the whole world."""

    options: str = ""
    bins: int = 0  # for numbers, or 0 to pass them as they are

    def __str__(self) -> str:
        return (self.options or "as it comes") + (f", {self.bins} bins" if self.bins else "")

    def player(self, world: World, seed: int) -> Player:
        from vowpalwabbit import Workspace

        model = Workspace(f"--cb_explore_adf -q UA --squarecb --quiet {self.options}")
        random = np.random.default_rng([seed, 3])
        edges = {
            name: np.nanquantile(values, np.arange(1, self.bins) / max(self.bins, 1))
            for name, values in world.numbers.items()
        }
        described = world.arm_features or [{}] * world.rates.shape[1]
        actions = [
            f"|A arm={arm} " + " ".join(map("=".join, own.items()))
            for arm, own in enumerate(described)
        ]

        def shared(batch: Batch) -> list[str]:
            columns = [[f"{name}={v}" for v in each.tolist()] for name, each in batch.named.items()]
            for name, values in batch.numbers.items():
                places = np.searchsorted(edges[name], values).tolist()
                texts = (
                    f"{name}={place}" if self.bins else f"{name}:{value}"
                    for place, value in zip(places, values.tolist(), strict=True)
                )
                missing = np.isnan(values)
                columns.append(
                    [f"{name}=" if m else t for t, m in zip(texts, missing, strict=True)]
                )
            return ["shared |U " + " ".join(row) for row in zip(*columns, strict=True)]

        def player(batch: Batch) -> tuple[np.ndarray, Callable[[np.ndarray], object]]:
            offered, contexts = np.array(_on_offer(batch), int), shared(batch)
            lines = [actions[arm] for arm in offered]
            chances = np.array([model.predict([context, *lines]) for context in contexts])
            drawn = random.random(len(contexts))[:, None] * chances.sum(axis=1, keepdims=True)
            places = (chances.cumsum(axis=1) < drawn).sum(axis=1).clip(max=len(lines) - 1)

            def report(rewards: np.ndarray) -> None:
                for row, place in enumerate(places.tolist()):
                    example = [contexts[row], *lines]
                    example[1 + place] = f"0:{-rewards[row]}:{chances[row, place]} {lines[place]}"
                    model.learn(example)

            return offered[places], report

        return player


def wabbit_set_ups(world: World) -> list[Wabbit]:
    binnings = (0, 10) if world.numbers else (0,)
    return [Wabbit(options, bins) for options in ("", "--gamma_scale 1000") for bins in binnings]
