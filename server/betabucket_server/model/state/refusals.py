"""Why an event that administers a bandit would be refused, or passed over as a retry."""

from betabucket_server.model import limits
from betabucket_server.model.errors import Invalid
from betabucket_server.model.format import events
from betabucket_server.model.format.snapshots import Moment
from betabucket_server.model.state.configuring import buckets_asked, settings_asked
from betabucket_server.model.state.decisions.outcomes import Outcomes


def check(event: events.Event, state: Outcomes, now: Moment) -> None:
    """Raise the refusal, if any, that applying the event would meet."""
    match event:
        case events.Configured():
            _check_room_for(event, state, now)
            settings_asked(event, now)
            buckets_asked(event, now.buckets)
        case events.ArmsChanged() if is_repeat(event, state, now):
            pass
        case events.ArmRenamed():
            state.arms.check_new_name(event.old, event.new)
        case events.ArmsReset() | events.ArmsReopened():
            state.arms.require("names", event.names)
        case events.ArmsAdded():
            state.arms.check_admission(event.names)
            _check_arms(event, state)
        case events.ArmsMoved():
            state.arms.check_move(event.names, event.state)
        case events.SegmentsSeen() if state.segments is not None:
            state.segments.check_room(event.names)
        case events.SegmentsForgotten() if state.segments is None:
            raise Invalid("names", "this bandit takes features, and has no segments")


def _check_room_for(event: events.Configured, state: Outcomes, now: Moment) -> None:
    versions, advice = len(state.revisions.table) + 1, "start a new bandit"
    limits.within("settings", versions, limits.REVISIONS, "versions", advice)
    if state.features is not None and event.buckets not in (None, now.buckets):
        changes = len(state.features.sets.all)
        limits.within("buckets", changes, limits.FEATURE_CHANGES, "changes", advice)


def _check_arms(event: events.ArmsAdded, state: Outcomes) -> None:
    if event.prior is not None:
        event.prior.check()
        if state.features is not None:
            raise Invalid("prior", "with Features every prior is learned; give arms features")
    if event.features is not None and state.features is None:
        raise Invalid("features", "only a bandit with Features can learn from those of arms")


def key_of(event: events.ArmsChanged) -> str:
    """Its key among those of `record`, with which it must not be confused."""
    return f"\0{type(event).__name__}:{event.key}"


def is_repeat(event: events.ArmsChanged, state: Outcomes, now: Moment) -> bool:
    return state.recent_keys.get(key_of(event), now.time) is not None
