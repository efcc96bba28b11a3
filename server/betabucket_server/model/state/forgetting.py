"""Which arms and segments `forget_after` erases, and when it is next worth looking for any."""

import math

import numpy as np

from betabucket_server.model.arrays.types import NO_INTS, Flags, Ints, Records
from betabucket_server.model.format.records import ArmState
from betabucket_server.model.state.arms import Arms
from betabucket_server.model.state.revisions import Revisions
from betabucket_server.model.state.segments import SegmentRoster

# An id may be issued a moment after its arm left, by a call under way or a replica not yet told.
LATE_ISSUE = 1.0


class Forgetting:
    """A thing lapses once it has been idle for `forget_after`, and none of its ids is open."""

    def __init__(
        self, forget_after: float, arms: Arms, segments: SegmentRoster | None, revisions: Revisions
    ) -> None:
        self._forget_after, self._arms, self._revisions = forget_after, arms, revisions
        self._segments = segments if segments is not None and segments.open else None

    def next_lapse(self) -> float:
        """Nothing lapses before this."""
        leased = math.inf if self._segments is None else self._segments.oldest_lease()
        return min(used + self._least_idle(used) for used in (self._arms.first_left, leased))

    def lapsed_arms(self, now: float) -> Ints:
        if now < self._arms.first_left + self._least_idle(self._arms.first_left):
            return NO_INTS
        table = self._arms.table
        left = np.flatnonzero(table["state"] > ArmState.PAUSED)
        return left[self._lapsed(table[left], "left_at", now)]

    def lapsed_segments(self, now: float, at_least: int) -> Ints:
        """In order of number. It may stop looking once it has found so many."""
        if (segments := self._segments) is None:
            return NO_INTS
        found = NO_INTS
        for idle in segments.leased_until(now - self._least_idle(segments.oldest_lease())):
            found = np.concatenate([found, idle[self._lapsed(segments.table[idle], "lease", now)]])
            if len(found) >= at_least:
                break
        return found

    def _least_idle(self, since: float) -> float:
        """How long anything last used then, or later, must be idle before it can lapse."""
        table = self._revisions.table
        terms = table[max(np.searchsorted(table["start"], since, side="right") - 1, 0) :]
        return max(self._forget_after, float((terms["window"] + terms["horizon"]).min()))

    def _lapsed(self, records: Records, last_use: str, now: float) -> Flags:
        last_used = records[last_use]
        updatable = self._revisions.updatable(records["born"], last_used + LATE_ISSUE, now)
        return np.asarray((last_used + self._forget_after <= now) & ~updatable)
