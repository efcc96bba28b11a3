"""A bandit's state, as the fold of its events. The same events give the same state anywhere."""

import math
from functools import partial
from typing import Any

import numpy as np

from betabucket_server.model.arrays.types import Ints, steps
from betabucket_server.model.buckets import Buckets, Features, Segments
from betabucket_server.model.errors import Invalid, UnknownName, Unreadable
from betabucket_server.model.format import events, migrations
from betabucket_server.model.format.records import ArmState
from betabucket_server.model.format.snapshots import Snapshot
from betabucket_server.model.pausing import give_way, put_off
from betabucket_server.model.settings import Settings
from betabucket_server.model.state import refusals
from betabucket_server.model.state.bucket_contexts import BucketContexts
from betabucket_server.model.state.configuring import buckets_asked, settings_asked
from betabucket_server.model.state.counts.cells import keys_of
from betabucket_server.model.state.decisions import recording, showing
from betabucket_server.model.state.decisions.outcomes import Outcomes
from betabucket_server.model.state.forgetting import LATE_ISSUE, Forgetting
from betabucket_server.model.state.prior.table import PriorTable

SEGMENTS_FORGOTTEN_PER_TICK = 8192


class Bandit:
    """Made by `saving.create` or `saving.load`. Not safe to share without a lock."""

    def __init__(self, snapshot: Snapshot) -> None:
        core, self.outcomes = snapshot.core, Outcomes(snapshot)
        self.definition, self.now, self.next_sweep = core.definition, core.now, core.next_sweep
        self.arms, self.segments = self.outcomes.arms, self.outcomes.segments
        self.cells, self.revisions = self.outcomes.cells, self.outcomes.revisions
        self.features, self.history = self.outcomes.features, self.outcomes.history
        self.values = self.outcomes.values
        self.contexts = BucketContexts(snapshot.parts("contexts").get(0, {}))
        self.priors = PriorTable(self.arms, self.cells)

    @property
    def settings(self) -> Settings:
        return self.now.settings

    @property
    def buckets(self) -> Buckets:
        return self.now.buckets

    def check(self, event: events.Event) -> None:
        refusals.check(event, self.outcomes, self.now)

    def apply(self, event: events.Event) -> Any:
        """Fold the next event. One that lost a race takes its sequence, and raises a `Refusal`."""
        now = self.now
        self.history.advance(max(now.time, event.time))  # It may give way, so it comes first.
        now.sequence += 1
        now.time = max(now.time, event.time)
        if now.time >= self.arms.next_ageing(now.settings):
            self._graduate()

        match event:
            case events.Reported():
                return self.outcomes.report(event, now)
            case events.Shown():
                return put_off(partial(showing.show, self.outcomes, event, now))
            case events.Served():
                return showing.serve(self.outcomes, event, now)
            case events.Stuck():
                return showing.stick(self.outcomes, event, now)
            case events.Withdrawn():
                return showing.withdraw(self.outcomes, event, now)
            case events.Retracted():
                return self.outcomes.retract(event, now)
            case events.Recorded():
                return recording.record(self.outcomes, event, now)
            case events.RecordUndone():
                return recording.undo(self.outcomes, event.record, now)
            case events.Tick():
                if event.named is not None:
                    self._name_values(event.named)
                return self._tick()
        try:
            self.check(event)
        except Invalid as refusal:
            if isinstance(refusal, UnknownName):  # The arm was forgotten on the event's way here.
                raise
            # Its writer found it well formed, and so knows something that this release does not.
            raise Unreadable(str(refusal)) from refusal
        return self._administer(event)

    def _administer(self, event: events.Event) -> None:
        arms, segments, now = self.arms, self.segments, self.now
        match event:
            case events.Configured():
                asked = settings_asked(event, now), buckets_asked(event, now.buckets)
                self._configure(*asked, event.tag)
                if "position_weights" in event.fields:
                    now.weighs_places = True
                    now.require_version(2)
            case events.ArmsChanged() if not refusals.is_repeat(event, self.outcomes, now):
                self._change_arms(event)
            case events.ArmsAdded():
                arms.admit(event.names, event.prior, event.tag, now.sequence, now.time)
                if self.features is not None and event.features is not None:
                    self.features.describe_arms(arms.find(event.names), event.features)
            case events.ArmsMoved():
                arms.move(arms.known(event.names), event.state, now.time)
                self._graduate()
            case events.ArmsForgotten():
                self._forget_arms(arms.known(event.names))
            case events.ArmsFirstShown():
                same = event.arms[arms.table["born"][event.arms] <= event.as_of]
                first = arms.table["first_shown_at"]
                first[same] = np.minimum(first[same], event.time)
            case events.SegmentsSeen() if segments is not None:
                segments.growth.make_room(len(event.names), give_way)
                segments.add(event.names, event.tag, now.sequence)
                settings = now.settings
                term = max(settings.forget_after or 0, settings.update_horizon) / 20
                segments.lease(segments.find(event.names), now.time + max(term, 1))
            case events.SegmentsForgotten() if segments is not None:
                numbers = segments.known(event.names)
                names = segments.names[numbers].tolist()
                self._forget_segments(numbers)
                if not segments.open:
                    segments.add(names, event.tag, now.sequence)

    def _change_arms(self, event: events.ArmsChanged) -> None:
        arms, now = self.arms, self.now
        if event.key:
            self.outcomes.recent_keys.put(
                refusals.key_of(event), (0, 0.0, 0.0), now.sequence, now.time
            )
        match event:
            case events.ArmRenamed():
                arms.give_name(event.old, event.new, now.sequence)
            case events.ArmsReset() if len(numbers := arms.known(event.names)):
                self._erase_counts(numbers)
                if self.features is not None:
                    self.features.erase_effects(numbers)
                arms.reset(numbers, event.tag, now.sequence, now.time)
            case events.ArmsReopened():
                arms.reopen(arms.known(event.names), now.time)
                now.require_version(event.since)
                self._graduate()

    def _configure(self, settings: Settings, buckets: Buckets, tag: int) -> None:
        now, segments = self.now, self.segments
        if (settings, buckets) == (now.settings, now.buckets):
            return
        if settings.position_weights != now.settings.position_weights:
            self.outcomes.positions.start_again()
        if settings.forget_after != now.settings.forget_after:
            self.next_sweep = 0.0
        if segments is not None and settings.forget_after and not now.settings.forget_after:
            # Until now a segment could be in use without a trace.
            for some in steps(0, segments.count, give_way):
                segments.lease(np.arange(some.start, some.stop), now.time + LATE_ISSUE)
        if settings.sticky_for is None:
            self.outcomes.units.clear()
        now.settings = settings
        now.require_version(settings.format_version)
        self.revisions.add(settings, tag, now.sequence, now.time)
        if self.features is not None and isinstance(buckets, Features) and buckets != now.buckets:
            now.buckets = buckets
            self.features.change(buckets)
        if segments is not None and isinstance(buckets, Segments) and buckets != now.buckets:
            segments.declare(buckets, tag, now.sequence)
            now.buckets = buckets
            now.require_version(2)  # Version 1 has only the buckets that a bandit was made with.
        self._graduate()

    def _graduate(self) -> None:
        self.arms.graduate(self.arms.active, self.settings, self.now.time)

    def next_tick(self) -> float:
        """When a `Tick` will next have anything to do."""
        closing, ageing = self.outcomes.next_close(), self.arms.next_ageing(self.settings)
        sweep = math.inf
        if forget_after := self.settings.forget_after:
            sweep = max(self.next_sweep, self._forgetting(forget_after).next_lapse())
        return min(closing, ageing, sweep, self.outcomes.next_expiry())

    @property
    def format_version(self) -> int:
        """The oldest version of the stored format that can hold it."""
        at_first = migrations.version_needed(self.buckets, self.definition.first_settings)
        return max(at_first, self.now.version)

    def _name_values(self, named: events.CommonValues) -> None:
        self.contexts.add(named.contexts)
        if self.features is not None:
            self.features.name_values(named.texts)

    def _tick(self) -> None:
        time, forget_after = self.now.time, self.settings.forget_after
        self.outcomes.settle(time)
        if forget_after is None or time < self.next_sweep:
            return
        self.next_sweep = time + max(forget_after / 40, 0.5)
        forgetting = self._forgetting(forget_after)
        self._forget_arms(forgetting.lapsed_arms(time))
        idle = forgetting.lapsed_segments(time, at_least=SEGMENTS_FORGOTTEN_PER_TICK + 1)
        self._forget_segments(idle[:SEGMENTS_FORGOTTEN_PER_TICK])
        if len(idle) > SEGMENTS_FORGOTTEN_PER_TICK:
            self.next_sweep = time

    def _forgetting(self, forget_after: float) -> Forgetting:
        return Forgetting(forget_after, self.arms, self.segments, self.revisions)

    def _forget_arms(self, numbers: Ints) -> None:
        if not len(numbers):
            return
        # A select in a pause must not draw them, from the prior, where their cells have gone.
        self.arms.move(numbers, ArmState.RETIRED, self.now.time)
        self._erase_counts(numbers)
        if self.features is not None:
            self.features.forget_arms(numbers)
        self.arms.remove(numbers)

    def _erase_counts(self, numbers: Ints) -> None:
        self.history.forget_arms(numbers)
        self.cells.forget_arms(numbers)
        self.values.forget_arms(numbers)
        self.outcomes.windows.forget_arms(numbers)
        self.priors.forget_arms(numbers)

    def _forget_segments(self, numbers: Ints) -> None:
        if self.segments is None or not len(numbers):
            return
        self.outcomes.windows.forget_keys(keys_of(numbers))
        self.priors.forget_rows(self.cells.forget_buckets(numbers))
        self.history.by_bucket.forget_buckets(numbers)
        self.values.forget_buckets(numbers, self.now.time)
        self.segments.remove(numbers)
