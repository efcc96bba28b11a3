"""What reporting rewards returns."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property

from betabucket._rows import Rows
from betabucket.v1 import types_pb2 as types


class UpdateStatus(StrEnum):
    """What became of one reward."""

    APPLIED = "applied"
    """It was the decision's first reward, its highest so far or a new total, and counts."""
    DUPLICATE = "duplicate"
    """The decision already counts at this reward or a higher one, and its total is unchanged."""
    LATE = "late"
    """It occurred after the window or arrived after the horizon, and is not learned."""
    UNKNOWN = "unknown"
    """It is not the bandit's, or was retracted; or its arm or segment was reset or forgotten."""
    OVER_LIMIT = "over_limit"
    """It needs a new cell, and the bandit is at its limit. Send it again once there is room."""


STATUS_BY_NUMBER: dict[int, UpdateStatus] = {
    types.UpdateStatus.Value(f"UPDATE_STATUS_{status.name}"): status for status in UpdateStatus
}


class UpdateBatch(Rows[UpdateStatus]):
    """A status for each row."""

    def __init__(self, numbers: Sequence[int]) -> None:
        self._numbers = numbers

    def __len__(self) -> int:
        return len(self._numbers)

    @cached_property
    def statuses(self) -> list[UpdateStatus]:
        return list(map(STATUS_BY_NUMBER.__getitem__, self._numbers[:]))

    @property
    def counts(self) -> Counter[UpdateStatus]:
        """How many rows have each status."""
        return Counter(self.statuses)

    def _row(self, index: int) -> UpdateStatus:
        return self.statuses[index]
