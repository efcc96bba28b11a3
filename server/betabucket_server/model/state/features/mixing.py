"""Under `Features`, keeps a long streak of like outcomes back until the others have come.

The estimator sees each outcome once, so it needs them mixed. Yet callers may send a campaign's
zeros first and its clicks later, or the clicks in one call and the rest in the next. Learned in
that order, they would read as a base rate that fell to 0 and then rose to 1.
"""

import math

import numpy as np

from betabucket_server.model.arrays.types import Flags, Ints
from betabucket_server.model.format.snapshots import Streak
from betabucket_server.model.settings import DAY
from betabucket_server.model.state.features.waiting import Lessons, Waiting

FIRST = 4  # outcomes of a new bandit, which are learned at once whatever they are
SHORTEST = 64  # A streak is long past this many trials,
MISSED = 20  # once so many outcomes of the other kind were to be expected in it.
PATIENCE = 600.0  # seconds for which the first of those is awaited
BULK = 100  # So many of them in one event are taken to be all.
ZEROS, ONES, RAISES, MIXED = range(4)


class Mixer:
    """`waiting` has a slice for the streak, under the time when it began to be kept back."""

    def __init__(self, streak: Streak, waiting: Waiting) -> None:
        self.streak, self.waiting = streak, waiting

    def next_release(self) -> float:
        oldest = self.waiting.next_release()
        if oldest == self.streak.kept_since:
            return self.streak.due_at
        return -math.inf if self.waiting.slices else math.inf

    def hold(self, lessons: Lessons, serials: Ints, feature_set: int, now: float) -> Flags:
        """Keep back the lessons that belong with a streak, and say which those are."""
        streak, kind, count = self.streak, _kind(lessons), len(serials)
        if streak.due_at <= now or (streak.answered and kind == streak.kind):
            self._end_streak()
        if streak.kept_since is None:
            streak.length = streak.length + count if kind == streak.kind else count
            streak.kind = kind
        kept = streak.trials + np.arange(count) >= FIRST
        streak.trials += float(lessons.trials.sum())
        streak.successes += float(lessons.successes.sum())
        streak.raised += float(lessons.successes[lessons.trials == 0].sum())

        if streak.kept_since is not None and kind != streak.kind:
            # They may trickle in. Wait on until a lull is half as long as the wait so far.
            lull = max((now - streak.kept_since) / 2, 1.0)
            streak.answered, streak.due_at = True, min(now + lull, streak.kept_since + DAY)
            if kind == MIXED or count >= min(BULK, streak.missed / 2):
                streak.due_at = now
        elif streak.kept_since is not None:
            streak.length += count
        elif self._is_worth_keeping():
            latest = max(self.waiting.slices, default=(-math.inf,))[0]
            streak.kept_since = max(now, math.nextafter(latest, math.inf))
            streak.due_at = now + PATIENCE
        if streak.kept_since is None:
            return np.zeros(count, np.bool_)
        if not streak.answered:
            streak.missed = self._missed()
        lessons = lessons._replace(times=np.full(count, streak.kept_since))
        return self.waiting.hold(lessons, serials, kept, feature_set, -math.inf)

    def _is_worth_keeping(self) -> bool:
        streak = self.streak
        if streak.kind == ZEROS and streak.raised > streak.successes / 2:
            return True  # These callers report every decision as 0 first, and its reward after.
        return (
            streak.kind in (ZEROS, ONES) and streak.length > SHORTEST and self._missed() >= MISSED
        )

    def _missed(self) -> float:
        """How many outcomes of the other kind the streak lacks, at the rate that came before it."""
        streak = self.streak
        others = streak.successes if streak.kind == ZEROS else streak.trials - streak.successes
        return streak.length * (others + 1) / (max(streak.trials - streak.length, 0) + 2)

    def release(self) -> tuple[Lessons, int]:
        if min(self.waiting.slices)[0] == self.streak.kept_since:
            self._end_streak()
        return self.waiting.release()

    def _end_streak(self) -> None:
        """What it kept is now due."""
        streak = self.streak
        streak.kept_since, streak.due_at, streak.answered = None, math.inf, False
        streak.kind, streak.length = MIXED, 0


def _kind(lessons: Lessons) -> int:
    if not lessons.trials.any():
        return RAISES
    if not lessons.successes.any():
        return ZEROS
    return ONES if (lessons.successes == 1).all() and lessons.trials.all() else MIXED
