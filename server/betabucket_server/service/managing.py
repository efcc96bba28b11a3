"""Changes to a bandit's arms, segments and settings."""

from collections.abc import Mapping, Sequence

from betabucket_server.model import limits
from betabucket_server.model.buckets import Buckets, Features, Segments
from betabucket_server.model.errors import Invalid, quoted, require_length
from betabucket_server.model.format import events
from betabucket_server.model.format.records import ArmState
from betabucket_server.model.settings import Prior, Settings
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.model.state.twins import refuse_rows
from betabucket_server.service.live import LiveBandit, new_tag
from betabucket_server.service.preconditions import with_all_arms


def add_arms(
    live: LiveBandit,
    names: list[str],
    prior: Prior | None = None,
    features: Mapping[str, Sequence[str]] | None = None,
    validate_only: bool = False,
) -> None:
    if prior is not None and prior.learned:
        raise Invalid("prior", "an arm's own prior is fixed; give Prior.learned() to the bandit")
    described = None if features is None else _rows_of(features, names)
    event = events.ArmsAdded(live.now(), names, prior, new_tag(), described)
    _check(live, event)
    # Every process may declare its arms at start-up, and that needs no write.
    if described is None:
        with live.state as (bandit, _):
            event.names = bandit.arms.missing(names)
    else:
        wanted = dict(zip(names, described, strict=True))
        with live.state as (bandit, _):
            had = bandit.features.of_arms if bandit.features else {}
            numbers = bandit.arms.find(list(wanted)).tolist()
            event.names = [
                arm
                for (arm, own), number in zip(wanted.items(), numbers, strict=True)
                if number < 0 or had.get(number, {}) != own
            ]
        event.features = [wanted[arm] for arm in event.names]
    if validate_only:
        return
    if event.names:
        live.commit(event)
    else:
        live.confirm()


def _rows_of(features: Mapping[str, Sequence[str]], arms: Sequence[str]) -> list[dict[str, str]]:
    limits.check_names("features", list(features))
    rows: list[dict[str, str]] = [{} for _ in arms]
    for name, values in sorted(features.items()):
        require_length(f"features.{name}", len(values), len(arms))
        given = [row for row, value in enumerate(values) if value]
        limits.check_names(f"features.{name}", [values[row] for row in given], given)
        for row in given:
            rows[row][name] = values[row]
    for arm, own in zip(arms, rows, strict=True):
        if len(own) > limits.ARM_FEATURES:
            advice = f"give {quoted(arm)} fewer, such as without {quoted(max(own))}"
            limits.within("features", len(own), limits.ARM_FEATURES, "features of an arm", advice)
    return rows


def missing_arms(live: LiveBandit, names: Sequence[str]) -> list[str]:
    """Of the arms that a process declares as it starts. A renamed one is not missing."""
    with live.state as (bandit, _):
        former = bandit.arms.former_names()
        return [name for name in bandit.arms.missing(names) if name not in former]


def rename_arm(live: LiveBandit, old: str, new: str, key: str, validate_only: bool = False) -> None:
    (_check if validate_only else _change)(live, events.ArmRenamed(live.now(), key, old, new))


def reset_arms(live: LiveBandit, names: list[str], key: str) -> None:
    limits.check_key(key)
    _change(live, events.ArmsReset(live.now(), key, names, new_tag()))


def reopen_arms(live: LiveBandit, names: list[str], key: str) -> None:
    _change(live, events.ArmsReopened(live.now(), key, names))


def move_arms(live: LiveBandit, names: list[str], state: ArmState) -> None:
    _change(live, events.ArmsMoved(live.now(), names, state))


def forget_arms(live: LiveBandit, names: list[str]) -> None:
    _change(live, events.ArmsForgotten(live.now(), names))


def forget_segments(live: LiveBandit, names: list[str]) -> None:
    _change(live, events.SegmentsForgotten(live.now(), names, new_tag()))


def configure(
    live: LiveBandit,
    fields: list[str],
    settings: Settings,
    expected: Settings | None = None,
    validate_only: bool = False,
    buckets: Buckets | None = None,
    expected_buckets: Buckets | None = None,
) -> None:
    event = events.Configured(live.now(), fields, settings, expected, new_tag())
    if isinstance(buckets, Features) and isinstance(live.buckets, Features):
        event.buckets = buckets
        event.expected_buckets = (
            expected_buckets if isinstance(expected_buckets, Features) else None
        )
    elif isinstance(buckets, Segments) and isinstance(present := live.buckets, Segments):
        # Segments that the caller has not seen are not dropped by being left out.
        seen = expected_buckets if isinstance(expected_buckets, Segments) else present
        buckets.check_change_from(seen if present.includes(seen) else present)
        event.buckets = None if buckets == present else buckets
    elif buckets not in (None, live.buckets):
        text = "only declared segments and Features can change, and not into another kind"
        raise Invalid("buckets", f"{text}; create another bandit")
    (_check if validate_only else _change)(live, event)


def _check(live: LiveBandit, event: events.Event) -> None:
    def attempt() -> None:
        with live.state as (bandit, _):
            _refuse_twins(bandit, event)
            bandit.check(event)

    if isinstance(event, events.ArmsChanged) and event.key:
        limits.check_key(event.key)
    live.refresh()
    with_all_arms(live, attempt)


def _refuse_twins(bandit: Bandit, event: events.Event) -> None:
    if isinstance(event, events.ArmsAdded):
        bandit.arms.refuse_twins("arms", event.names)
    elif isinstance(event, events.ArmRenamed):
        refuse_rows("old", [event.old], bandit.arms.twins_of([event.old]))
        if (twins := bandit.arms.twins_of([event.new])) != {event.new: event.old}:
            refuse_rows("new", [event.new], twins)
    elif isinstance(event, events.Configured) and isinstance(event.buckets, Segments):
        assert bandit.segments is not None
        bandit.segments.refuse_twins("segments", event.buckets.names)
    elif isinstance(
        event, events.ArmsMoved | events.ArmsReset | events.ArmsReopened | events.ArmsForgotten
    ):
        refuse_rows("names", event.names, bandit.arms.twins_of(event.names))
    elif isinstance(event, events.SegmentsForgotten) and bandit.segments is not None:
        refuse_rows("names", event.names, bandit.segments.twins_of(event.names))


def _change(live: LiveBandit, event: events.Event) -> None:
    """The fold checks again, in the journal's order. This check keeps refusals out of the store."""
    _check(live, event)
    live.commit(event)
