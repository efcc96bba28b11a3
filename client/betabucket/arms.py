"""Arms, as the server lists them."""

from dataclasses import dataclass, field
from enum import StrEnum

from betabucket.prior import Prior


class ArmState(StrEnum):
    """Where an arm stands. Only an active one is chosen."""

    ACTIVE = "active"
    PAUSED = "paused"
    GRADUATED = "graduated"
    RETIRED = "retired"


@dataclass(frozen=True, slots=True, kw_only=True)
class Arm:
    """An arm, with its counts summed over all buckets. Times are seconds since the epoch."""

    name: str
    state: ArmState
    prior: Prior | None
    """Its own prior, if it has one."""
    exposures: int
    """Decisions known to have been shown. Recorded history is left out."""
    trials: int
    successes: float
    pending: int
    alpha: float
    """With `beta`, the posterior over all buckets, without decay."""
    beta: float
    added_at: float
    first_shown_at: float | None
    first_rewarded_at: float | None
    left_at: float | None
    """When it graduated or was retired."""
    features: dict[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Graduates:
    """Some graduates, oldest first. Keep `cursor` to go on from here."""

    arms: list[Arm]
    cursor: str
