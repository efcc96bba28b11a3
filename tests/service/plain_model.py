"""The design, said as plainly as possible: every decision is kept, and every count is a sum."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from betabucket import Prior, Settings


@dataclass(eq=False)
class Arm:
    name: str
    prior: Prior | None
    added_at: float
    state: str = "active"
    exposures: int = 0
    left_at: float | None = None
    first_rewarded_at: float | None = None
    reopened: tuple | None = None  # when it last was, and its exposures until then


@dataclass(eq=False)
class Segment:
    name: str
    used_at: float = 0.0


@dataclass(eq=False)
class Decision:
    id: str
    segment: Segment
    arm: Arm | None
    time: float
    terms: Settings
    shown: bool = False
    other_holders: int = 0  # calls that were given it too, and have not been withdrawn
    reward: float | None = None
    weight: float = 1.0  # of its failure
    retracted: bool = False
    total: tuple[float, float] | None = None  # its time, and its value
    late_total: tuple[float, float] = (0, 0)  # the last from after its window

    def standing(self):
        """The total that counts, if any."""
        return self.total and min(self.total[1], max(self.total, self.late_total)[1])

    @property
    def closes_at(self):
        """Windows close in slices of a fortieth of their length, or half a second."""
        window = self.terms.attribution_window
        if window is None:
            return self.time
        step = max(window / 40, 0.5)
        return ((self.time + window) // step + 1) * step

    @property
    def window_ends_at(self):
        terms = self.terms
        return self.time + (terms.attribution_window or math.inf) + (terms.sticky_for or 0)

    @property
    def deadline(self):
        return self.closes_at + self.terms.update_horizon + (self.terms.sticky_for or 0)

    @property
    def silence_fails(self):
        return self.terms.attribution_window is not None and self.terms.silence == "failure"

    @property
    def is_trial(self):
        return self.reward is not None or (self.shown and self.silence_fails)


@dataclass
class Model:
    now: float
    settings: Settings = field(default_factory=Settings)
    prior: Prior = field(default_factory=lambda: Prior(1, 1))
    arms: dict = field(default_factory=dict)
    segments: dict = field(default_factory=dict)
    decisions: list = field(default_factory=list)
    records: dict = field(default_factory=dict)  # by key: (segment, arm, time, trials, successes)
    recorded_values: dict = field(default_factory=dict)  # likewise
    units: dict = field(default_factory=dict)  # the decision that each last got
    decay: list = field(default_factory=list)  # (start, end, half-life) of the time that passed

    def advance(self, seconds):
        self.decay.append((self.now, self.now + seconds, self.settings.half_life or math.inf))
        self.now += seconds
        self.graduate()

    def configure(self, prior=None, **changes):
        self.prior, self.settings = prior or self.prior, replace(self.settings, **changes)
        if self.settings.sticky_for is None:
            self.units.clear()
        self.graduate()

    def add_arms(self, names, prior=None):
        for name in names:
            self.arms.setdefault(name, Arm(name, prior, self.now))

    def move(self, name, state):
        arm = self.arms[name]
        if arm.left_at is None:
            arm.state, arm.left_at = state, None if state in ("active", "paused") else self.now

    def rename(self, old, new):
        self.arms[new] = self.arms.pop(old)
        self.arms[new].name = new

    def reset(self, name):
        """Another arm takes its place, so its decisions and records are nobody's."""
        was = self.arms[name]
        self.arms[name] = Arm(name, was.prior, self.now, was.state, left_at=was.left_at)

    def reopen(self, name):
        arm = self.arms[name]
        if arm.left_at is not None:
            arm.reopened = self.now, arm.exposures
        arm.state, arm.left_at = "active", None
        self.graduate()

    def graduate(self):
        for arm in self.arms.values():
            since = arm.reopened[0] if arm.reopened else arm.added_at
            old = self.now >= since + (self.settings.max_arm_age or math.inf)
            if arm.state == "active" and (old or self.room(arm) <= 0):
                self.move(arm.name, "graduated")

    def room(self, arm):
        earlier = arm.reopened[1] if arm.reopened else 0
        return (self.settings.graduate_after or math.inf) - (arm.exposures - earlier)

    def use(self, name):
        segment = self.segments.setdefault(name, Segment(name))
        segment.used_at = self.now
        return segment

    def issue(self, id, segment, arm, place=None):
        decision = Decision(id, self.use(segment), self.arms.get(arm), self.now, self.settings)
        if place and (weights := self.settings.position_weights) != "equal":
            decision.weight = weights[min(place, len(weights)) - 1]
        self.decisions.append(decision)
        self.deliver(decision)
        return decision

    def deliver(self, decision):
        graduating = decision.terms.graduate_after and decision.terms.silence == "failure"
        if decision.silence_fails or graduating:
            decision.other_holders += decision.shown
            self.show(decision, True)

    def held_by(self, unit, eligible):
        """The decision that a unit gets again, if any, given the names of the eligible arms."""
        held = self.units.get(unit)
        if held is None or held.retracted or not self.knows(held.segment, held.arm):
            return None
        if self.now >= held.time + min(held.terms.sticky_for, self.settings.sticky_for):
            return None
        fits = held.arm.name in eligible if held.arm else self.settings.exploration_ratio < 1
        return held if fits else None

    def retract(self, decision):
        if not self.knows(decision.segment, decision.arm):
            return "unknown"
        if self.now > decision.deadline:
            return "late"
        if decision.retracted:
            return "duplicate"
        self.show(decision, False)
        decision.retracted, decision.reward, decision.total = True, None, None
        return "applied"

    def show(self, decision, shown):
        if decision.arm:
            decision.arm.exposures += shown - decision.shown
        decision.shown = shown

    def withdraw(self, decision):
        if decision.other_holders:
            decision.other_holders -= 1
        elif self.knows(decision.segment, decision.arm) and decision.reward is None:
            self.show(decision, False)

    def knows(self, segment, arm):
        return segment in self.segments.values() and arm in (None, *self.arms.values())

    def update(self, decision, reward, occurred_at):
        if not self.knows(decision.segment, decision.arm):
            return "unknown"
        if self.now > decision.deadline:
            return "late"
        if decision.retracted:
            return "unknown"
        if decision.reward is not None and reward <= decision.reward:
            return "duplicate"
        untimed = self.now if decision.silence_fails else decision.time
        if min(occurred_at or untimed, self.now) > decision.window_ends_at:
            return "late"
        decision.reward = reward
        self.show(decision, True)
        if reward and decision.arm and decision.arm.first_rewarded_at is None:
            decision.arm.first_rewarded_at = self.now
        return "applied"

    def update_total(self, decision, reward, occurred_at, value):
        status = self.update(decision, reward, occurred_at)
        is_open = status != "unknown" and self.now <= decision.deadline
        total, standing = (occurred_at, value), decision.standing()
        if not is_open or total <= (decision.total or (0, 0)):
            return status
        if min(occurred_at, self.now) <= decision.window_ends_at:
            decision.total = total if decision.reward else None
        elif decision.reward or reward:
            decision.late_total = max(decision.late_total, total)
            if standing is None or value > decision.total[1]:
                return "late"
        return status if decision.standing() == standing else "applied"

    def values(self):
        """(the successes that have values, their sum, their squares) by (segment, arm)."""
        rows = [
            (each.segment, each.arm, each.reward, each.standing())
            for each in self.decisions
            if each.arm and each.total and each.closes_at <= self.now
        ]
        for key, (segment, arm, _, _, successes) in self.records.items():
            if successes and (value := self.recorded_values[key]) is not None:
                rows.append((segment, arm, successes, value))
        sums = defaultdict(lambda: np.zeros(3))
        for segment, arm, successes, value in rows:
            if self.knows(segment, arm):
                sums[segment.name, arm.name] += successes, value, value**2
        return sums

    def record(self, key, segment, arm, trials, successes, value):
        self.records[key] = self.use(segment), self.arms[arm], self.now, trials, successes
        self.recorded_values[key] = value

    def undo(self, key):
        return self.records.pop(key, None) is not None

    def weight(self, since):
        spans = (max(end - max(start, since), 0) / life for start, end, life in self.decay)
        return 0.5 ** sum(spans)

    def cells(self):
        """(alpha, beta, trials, successes, pending) by (segment, arm), for those with data."""
        outcomes = [
            (each.segment, each.arm, each.closes_at, 1, each.reward or 0, each.weight)
            for each in self.decisions
            if each.arm and each.is_trial
        ]
        by_cell = defaultdict(list)
        outcomes += [(*record, 1) for record in self.records.values()]
        for segment, arm, time, trials, successes, seen in outcomes:
            if trials and self.knows(segment, arm):
                by_cell[segment.name, arm.name].append((time, trials, successes, seen))
        return {key: self._cell(self.arms[key[1]], rows) for key, rows in by_cell.items()}

    def _cell(self, arm, outcomes):
        prior = arm.prior or self.prior
        closed = [(self.weight(time), *rest) for time, *rest in outcomes if time <= self.now]
        return (
            prior.alpha + sum(weight * wins for weight, _, wins, _ in closed),
            prior.beta + sum(weight * seen * (n - wins) for weight, n, wins, seen in closed),
            sum(n for _, n, _, _ in closed),
            sum(wins for _, _, wins, _ in closed),
            len(outcomes) - len(closed),
        )

    def may_forget(self, thing, last_used):
        """Whether `forget_after` allows an arm or a segment to go."""
        theirs = [each for each in self.decisions if thing in (each.arm, each.segment)]
        live = any(
            self.now <= each.deadline for each in theirs if self.knows(each.segment, each.arm)
        )
        return not live and self.now >= last_used + (self.settings.forget_after or math.inf)
