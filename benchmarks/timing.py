"""Times contenders side by side, and states a result beside its target."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

ROUNDS = 7


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def verdict(self) -> str:
        if self.at_least is not None:
            return f"≥ {self.at_least:g} {'met' if self.value >= self.at_least else 'MISSED'}"
        if self.at_most is not None:
            return f"≤ {self.at_most:g} {'met' if self.value <= self.at_most else 'MISSED'}"
        return ""


def durations(work: Callable[[], object], seconds: float) -> list[float]:
    """Repeat `work` for about so long, and return what each call took."""
    taken: list[float] = []
    stop = time.perf_counter() + seconds
    while (started := time.perf_counter()) < stop or not taken:
        work()
        taken.append(time.perf_counter() - started)
    return taken


def once(work: Callable[[], object]) -> float:
    return durations(work, 0)[0]


def race(
    contenders: Mapping[str, Callable[[], object]],
    seconds: float = 0.25,
    summary: Callable[[list[float]], float] = statistics.mean,
) -> dict[str, float]:
    """Return seconds a call: the median over rounds in which the contenders take turns."""
    for work in contenders.values():
        work()
    rounds = [
        {name: summary(durations(work, seconds)) for name, work in contenders.items()}
        for _ in range(ROUNDS)
    ]
    return {name: statistics.median(each[name] for each in rounds) for name in contenders}
