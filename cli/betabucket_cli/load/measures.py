"""What a worker process measures, and how the workers' measures add up."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from betabucket_cli.load.latencies import Latencies

Cell: TypeAlias = tuple[str, str]
"""A segment and an arm."""


class Progress(NamedTuple):
    decisions: int
    errors: int


@dataclass
class Calls:
    """The calls of one kind."""

    answered: int = 0
    rows: int = 0
    latencies: Latencies = field(default_factory=Latencies)
    errors: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Calls") -> None:
        self.answered += other.answered
        self.rows += other.rows
        self.latencies.add(other.latencies)
        self.errors += other.errors


@dataclass
class Tally:
    """The updates that the server acknowledged, by cell."""

    trials: Counter[Cell] = field(default_factory=Counter)
    successes: Counter[Cell] = field(default_factory=Counter)
    resent: int = 0  # rows whose first attempt had no answer, and that were sent until one had
    unresolved: int = 0  # rows that never had an answer

    def add(self, other: "Tally") -> None:
        self.trials += other.trials
        self.successes += other.successes
        self.resent += other.resent
        self.unresolved += other.unresolved


@dataclass
class Measures:
    selects: Calls = field(default_factory=Calls)
    updates: Calls = field(default_factory=Calls)
    tally: Tally = field(default_factory=Tally)
    seconds: float = 0

    def add(self, other: "Measures") -> None:
        self.selects.add(other.selects)
        self.updates.add(other.updates)
        self.tally.add(other.tally)
        self.seconds = max(self.seconds, other.seconds)
