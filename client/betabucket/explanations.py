"""What `explain` returns."""

from dataclasses import dataclass
from enum import StrEnum

from betabucket.buckets import Bucket


class DecisionState(StrEnum):
    """Where a decision stands."""

    PENDING = "pending"
    """It waits for an update, for its window to close, or to be reported served."""
    COUNTED = "counted"
    """It has been learned from. Its reward may still rise."""
    EXPIRED = "expired"
    """It is past its horizon, and its outcome is no longer known."""
    RETRACTED = "retracted"
    WITHDRAWN = "withdrawn"
    """Its reply never arrived, so it does not count unless it is updated."""


@dataclass(frozen=True)
class Explanation:
    """What is known of one decision."""

    arm: str | None
    """By its present name. None for a page, in the control group, and where none was eligible."""
    bucket: Bucket
    decided_at: float
    """In seconds since the epoch."""
    explored: bool
    """False in the control group, and for an assigned arm."""
    assigned: bool
    position: int | None
    """In a list, from 1. None if it was in none, or under equal position weights."""
    state: DecisionState
    reward: float | None
    """Its highest, or 0 once silence has counted as failure. None with neither."""
    value: float | None
    expires_at: float
    """The end of its horizon."""
    settings_version: int
