"""A dictionary whose entries expire. Those put at about the same time form a generation."""

import math
from collections.abc import Iterator
from typing import Generic, TypeVar

from msgspec import Struct

Value = TypeVar("Value")
GENERATIONS = 32


class Generation(Struct, Generic[Value]):
    changed: int
    entries: dict[str, Value]


class ExpiringDict(Generic[Value]):
    """An entry lasts for `lifetime`. Old generations never change, so they are saved once."""

    def __init__(self, lifetime: float, generations: dict[int, Generation[Value]]) -> None:
        self._span = lifetime / GENERATIONS
        self._generations = dict(sorted(generations.items()))

    def put(self, key: str, value: Value, sequence: int, now: float) -> None:
        generation = self._generations.setdefault(int(now // self._span), Generation(sequence, {}))
        generation.changed = sequence
        generation.entries[key] = value

    def get(self, key: str, now: float) -> Value | None:
        for number, generation in reversed(self._generations.items()):
            if key in generation.entries and now < self._expiry(number):
                return generation.entries[key]
        return None

    def _expiry(self, number: float) -> float:
        return (number + 1 + GENERATIONS) * self._span

    def next_expiry(self) -> float:
        return self._expiry(next(iter(self._generations), math.inf))

    def expire(self, now: float) -> None:
        while self.next_expiry() <= now:
            del self._generations[next(iter(self._generations))]

    def save(self, since: int) -> Iterator[tuple[int, Generation[Value] | None]]:
        """Copy the generations that changed after the sequence `since`, and name the rest."""
        for number, each in self._generations.items():
            changed = each.changed > since
            yield number, Generation(each.changed, dict(each.entries)) if changed else None
