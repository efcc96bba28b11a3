"""What a run is asked to do."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A round is one select call, and then one update call for all of its rows."""

    bandit: str
    duration: float
    rate: float | None  # rounds a second over all processes; None is a closed loop
    batch_size: int
    concurrency: int  # callers in each process
    processes: int
    arms: int
    buckets: int
    skew: float
    click_rate: float
    patience: float  # how long the audit waits for a server that is away
