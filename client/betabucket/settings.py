"""A bandit's description, and all that can change while it runs."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias, TypedDict

from betabucket._wire import scalars
from betabucket._wire.scalars import Duration
from betabucket.buckets import Buckets, read_buckets
from betabucket.prior import Prior, prior_message, read_prior
from betabucket.v1 import types_pb2 as types

Silence: TypeAlias = Literal["failure", "ignore"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings in force. Durations are seconds, and a setting that is off is None."""

    update_horizon: float = 24 * 3600.0
    attribution_window: float | None = None
    silence: Silence = "failure"
    half_life: float | None = None
    max_arm_share: float = 1.0
    exploration_ratio: float = 1.0
    graduate_after: int | None = None
    max_arm_age: float | None = None
    forget_after: float | None = None
    protected_slots: int = 4
    max_explored: int = 1


class SettingChanges(TypedDict, total=False):
    """The keyword arguments of `create_bandit` and `configure`. None is a setting's default."""

    update_horizon: Duration | None
    attribution_window: Duration | None
    silence: Silence | None
    half_life: Duration | None
    max_arm_share: float | None
    exploration_ratio: float | None
    graduate_after: int | None
    max_arm_age: Duration | None
    forget_after: Duration | None
    protected_slots: int | None
    max_explored: int | None


@dataclass(frozen=True)
class BanditInfo:
    """A bandit as the server described it. `version` counts its changes of settings, from 1."""

    name: str
    buckets: Buckets
    prior: Prior
    settings: Settings
    version: int
    created_at: float


def _silence(value: object, field: str) -> types.Silence:
    if value not in ("failure", "ignore"):
        raise scalars.unfit(field, value, '"failure" or "ignore"')
    return types.SILENCE_IGNORE if value == "ignore" else types.SILENCE_FAILURE


_WRITERS: dict[str, Callable[[Any, str], Any]] = {
    "prior": prior_message,
    "update_horizon": scalars.seconds,
    "attribution_window": scalars.seconds,
    "silence": _silence,
    "half_life": scalars.seconds,
    "max_arm_share": scalars.number,
    "exploration_ratio": scalars.number,
    "graduate_after": partial(scalars.whole, bits=64),
    "max_arm_age": scalars.seconds,
    "forget_after": scalars.seconds,
    "protected_slots": scalars.whole,
    "max_explored": scalars.whole,
}


def settings_message(changes: Mapping[str, object]) -> types.Settings:
    for name in changes:
        if name not in _WRITERS:
            close = difflib.get_close_matches(name, _WRITERS, n=1)
            hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(_WRITERS)}"
            raise scalars.refusal(name, f"there is no such setting; {hint}")
    given = {name: value for name, value in changes.items() if value is not None}
    return types.Settings(**{name: _WRITERS[name](value, name) for name, value in given.items()})


def present_settings(message: types.Settings) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields()}


def read_info(bandit: types.Bandit) -> BanditInfo:
    settings = present_settings(bandit.settings)
    prior = read_prior(settings.pop("prior")) if "prior" in settings else Prior(1, 1)
    settings["silence"] = "ignore" if bandit.settings.silence == types.SILENCE_IGNORE else "failure"
    buckets = read_buckets(bandit.buckets)
    return BanditInfo(
        bandit.name, buckets, prior, Settings(**settings), bandit.version, bandit.created_at
    )
