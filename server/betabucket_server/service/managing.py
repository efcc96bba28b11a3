"""Changes to a bandit's arms, segments and settings."""

from collections.abc import Sequence

from betabucket_server.model.errors import Invalid
from betabucket_server.model.format import events
from betabucket_server.model.format.records import ArmState
from betabucket_server.model.settings import Prior, Settings
from betabucket_server.service.live import LiveBandit, new_tag
from betabucket_server.service.preconditions import with_all_arms


def add_arms(
    live: LiveBandit, names: list[str], prior: Prior | None = None, validate_only: bool = False
) -> None:
    if prior is not None and prior.learned:
        raise Invalid("prior", "an arm's own prior is fixed; give Prior.learned() to the bandit")
    event = events.ArmsAdded(live.now(), names, prior, new_tag())
    _check(live, event)
    event.names = missing_arms(live, names)
    # Every process may declare its arms at start-up, and that needs no write.
    if event.names and not validate_only:
        live.commit(event)


def missing_arms(live: LiveBandit, names: Sequence[str]) -> list[str]:
    with live.state as (bandit, _):
        return bandit.arms.missing(names)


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
) -> None:
    event = events.Configured(live.now(), fields, settings, expected, new_tag())
    (_check if validate_only else _change)(live, event)


def _check(live: LiveBandit, event: events.Event) -> None:
    def attempt() -> None:
        with live.state as (bandit, _):
            bandit.check(event)

    live.refresh()
    with_all_arms(live, attempt)


def _change(live: LiveBandit, event: events.Event) -> None:
    """The fold checks again, in the journal's order. This check keeps refusals out of the store."""
    _check(live, event)
    live.commit(event)
