"""Every version of a bandit's settings, so that a decision keeps the terms it was made under."""

import math

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Flags, Floats, Ints, Records
from betabucket_server.model.format.records import REVISION
from betabucket_server.model.settings import Settings


class Revisions:
    def __init__(self, table: Records, sticky_for: Floats | None = None) -> None:
        self.table = table
        self.sticky_for = np.zeros(len(table)) if sticky_for is None else sticky_for
        self.for_rewards = _for_rewards(table, self.sticky_for)
        self._ever_decayed = bool(table["ageing_rate"].any())
        self.ever_ignored_silence = _ignore_silence(table)

    @property
    def current(self) -> int:
        return len(self.table) - 1

    def add(self, settings: Settings, tag: int, sequence: int, time: float) -> None:
        new = np.zeros(1, REVISION)
        new["tag"], new["born"], new["start"] = tag, sequence, time
        new["window"], new["horizon"] = settings.attribution_window or 0, settings.update_horizon
        new["horizon"] += settings.sticky_for or 0
        new["silence_fails"] = settings.silence_fails
        new["counts_when_issued"] = settings.counts_when_issued
        new["ageing_rate"] = 1 / (settings.half_life or math.inf)
        new["ratio"] = settings.exploration_ratio
        if len(self.table):
            last = self.table[-1]
            new["age_at_start"] = self.age(time)
            new["period"] = last["period"] + (last["ratio"] != settings.exploration_ratio)
            new["earlier_deadline"] = _deadlines(self.table, np.array([time]))
        self.table = np.append(self.table, new)
        self.sticky_for = np.append(self.sticky_for, settings.sticky_for or 0)
        self.for_rewards = _for_rewards(self.table, self.sticky_for)
        self._ever_decayed |= settings.half_life is not None
        self.ever_ignored_silence |= _ignore_silence(new)

    def any_counted_when_issued(self) -> bool:
        return bool(self.table["counts_when_issued"].any())

    def ratio_by_period(self) -> Floats:
        ratios: Floats = self.table["ratio"][np.diff(self.table["period"], prepend=-1) > 0]
        return ratios

    def age(self, time: float) -> float:
        return age_at(self.table, time) if self._ever_decayed else 0.0

    def ages(self, times: Floats) -> Floats:
        return _ages(self.table, times) if self._ever_decayed else np.zeros(len(times))

    def updatable(self, born: Ints, last_used: Floats, now: float) -> Flags:
        """Whether an id issued between each sequence and time could still be updated."""
        table = self.table
        first = np.searchsorted(table["born"], born, side="right") - 1
        last = np.searchsorted(table["start"], last_used, side="right") - 1
        open_before = np.cumsum(table["earlier_deadline"] >= now)
        earlier: Flags = open_before[last] > open_before[first]
        return earlier | (_deadlines(table, last_used) >= now)


def _for_rewards(table: Records, sticky_for: Floats) -> Records:
    """The table, with the windows that rewards are held against: a unit may return until the last.

    Trials are still learned when the window of the first visit closes.
    """
    if not sticky_for.any():
        return table
    longer = table.copy()
    longer["window"] += sticky_for * (table["window"] > 0)
    return longer


def _ignore_silence(table: Records) -> bool:
    return bool(table["window"][table["silence_fails"] == 0].any())


@inlined
def _in_force(table: Records, time: float) -> int:
    low, high = 0, len(table) - 1
    while table[high].start > time and low < high:
        middle = (low + high) >> 1
        if table[middle + 1].start <= time:
            low = middle + 1
        else:
            high = middle
    return high


@inlined
def age_at(table: Records, time: float) -> float:
    """The half-lives that have passed by then: Σ time under a revision / its half-life.

    Recorded history from before the bandit was made is aged by the latest half-life.
    """
    revision = table[_in_force(table, time)]
    rate = revision.ageing_rate if time >= revision.start else table[len(table) - 1].ageing_rate
    return float(revision.age_at_start + (time - revision.start) * rate)


@kernel
def _ages(table: Records, times: Floats) -> Floats:
    return np.array([age_at(table, time) for time in times])


@inlined
def _closing(time: float, window: float) -> float:
    """Windows close together in slices, which add at most 2.5% or half a second to their length."""
    if window == 0:
        return time
    step = max(window / 40, 0.5)
    return (math.floor((time + window) / step) + 1) * step


@kernel
def schedule(decisions: Records, table: Records) -> None:
    """Work out when each tagged decision counts, and until when it can be updated."""
    for decision in decisions:
        if decision.tag:
            revision = table[decision.revision]
            decision.closes_at = _closing(decision.time, revision.window)
            decision.deadline = decision.closes_at + revision.horizon


@kernel
def _deadlines(table: Records, times: Floats) -> Floats:
    """Until when an id that was issued at each time can be updated."""
    deadlines = np.empty(len(times))
    for i in range(len(times)):
        revision = table[_in_force(table, times[i])]
        deadlines[i] = _closing(times[i], revision.window) + revision.horizon
    return deadlines
