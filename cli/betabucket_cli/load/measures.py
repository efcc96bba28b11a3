"""What a worker process measures, and how the workers' measures add up."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeAlias

from betabucket_cli.load.latencies import Latencies

Cell: TypeAlias = tuple[str, str]
"""A segment and an arm."""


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
