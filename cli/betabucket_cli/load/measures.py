"""What a worker process measures, and how the workers' measures add up."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeAlias

import numpy as np

PERCENTILES = {"p50": 50, "p99": 99, "p99.9": 99.9, "max": 100}

# A bin's width is at most 2^-10 of the durations in it, which keeps three decimal digits.
_BITS_KEPT = 11
Cell: TypeAlias = tuple[str, str]
"""A segment and an arm."""

NO_SEGMENT = ""  # under `Features`, where an arm has one count over all contexts


class Latencies(Counter[int]):
    """A histogram whose bins widen with the duration. Each is known by its longest, in µs."""

    def record(self, seconds: float, count: int = 1) -> None:
        microseconds = max(1, round(seconds * 1e6))
        width = 1 << max(0, microseconds.bit_length() - _BITS_KEPT)
        self[microseconds | (width - 1)] += count

    def milliseconds(self) -> dict[str, float]:
        """The percentiles by name, or nothing if nothing was recorded."""
        if not self:
            return {}
        bins, counts = zip(*sorted(self.items()), strict=True)
        ranks = np.cumsum(counts)
        return {
            name: bins[ranks.searchsorted(round(ranks[-1] * percentile / 100))] / 1000
            for name, percentile in PERCENTILES.items()
        }


class Progress(NamedTuple):
    decisions: int
    errors: int


class _Sums:
    """A record of counts, to which another worker's is added field by field."""

    def __iadd__(self, other: Self) -> Self:
        for name, count in vars(other).items():
            vars(self)[name] += count
        return self


@dataclass
class Calls(_Sums):
    """The calls of one kind."""

    answered: int = 0
    rows: int = 0
    latencies: Latencies = field(default_factory=Latencies)
    errors: Counter[str] = field(default_factory=Counter)


@dataclass
class Tally(_Sums):
    """The updates that the server acknowledged, by cell."""

    trials: Counter[Cell] = field(default_factory=Counter)
    successes: Counter[Cell] = field(default_factory=Counter)
    resent: int = 0  # rows whose first attempt had no answer, and that were sent until one had
    unresolved: int = 0  # rows that never had an answer


@dataclass
class Measures:
    selects: Calls = field(default_factory=Calls)
    updates: Calls = field(default_factory=Calls)
    tally: Tally = field(default_factory=Tally)
    seconds: float = 0

    def add(self, other: "Measures") -> None:
        self.selects += other.selects
        self.updates += other.updates
        self.tally += other.tally
        self.seconds = max(self.seconds, other.seconds)
