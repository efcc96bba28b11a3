"""A bandit's description, and all that can change while it runs."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from betabucket._generated.settings import KINDS, SettingChanges, Settings
from betabucket._wire import columns, scalars
from betabucket.buckets import Buckets, read_buckets
from betabucket.prior import Prior, prior_message, read_prior
from betabucket.v1 import types_pb2 as types

__all__ = ["KINDS", "BanditInfo", "SettingChanges", "Settings"]

_FIELDS = types.Settings.DESCRIPTOR.fields_by_name


@dataclass(frozen=True)
class BanditInfo:
    """A bandit as the server described it. `version` counts its changes of settings, from 1."""

    name: str
    buckets: Buckets
    prior: Prior
    settings: Settings
    version: int
    created_at: float


def settings_message(changes: Mapping[str, object]) -> types.Settings:
    known = ["prior", *KINDS]
    for name in changes:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(known)}"
            raise scalars.refusal(name, f"there is no such setting; {hint}")
    given = {name: value for name, value in changes.items() if value is not None}
    return types.Settings(**{name: _on_the_wire(name, value) for name, value in given.items()})


def _on_the_wire(name: str, value: object) -> Any:
    match KINDS.get(name):
        case "duration":
            return scalars.seconds(value, name)
        case "number":
            return scalars.number(value, name)
        case "whole":
            wide = _FIELDS[name].type == FieldDescriptor.TYPE_UINT64
            return scalars.whole(value, name, bits=64 if wide else 32)
        case "text":
            return scalars.name(value, name)
        case "flag":
            if value not in (True, False):
                raise scalars.unfit(name, value, "True or False")
            return bool(value)
        case "choice":
            choices = enum_words(_FIELDS[name].enum_type)
            for number, word in choices.items():
                if word == value:
                    return number
            raise scalars.unfit(name, value, " or ".join(f'"{word}"' for word in choices.values()))
        case "weights":
            return _weights_message(name, value)
    return prior_message(value)


def _weights_message(name: str, value: Any) -> types.PositionWeights:
    wanted = '"learned", "equal" or a list of weights, such as [1, 0.6, 0.4]'
    if isinstance(value, str):
        if value not in ("learned", "equal"):
            raise scalars.unfit(name, value, wanted)
        return types.PositionWeights(equal=value == "equal")
    if not (weights := columns.as_list(value, name)):
        raise scalars.unfit(name, value, wanted)
    return types.PositionWeights(weights=[scalars.number(each, name) for each in weights])


def enum_words(enum: Any) -> dict[int, str]:
    """An enum's values by number, with SILENCE_IGNORE as "ignore", and without UNSPECIFIED."""
    unspecified, *values = enum.values
    prefix = unspecified.name.removesuffix("UNSPECIFIED")
    return {value.number: value.name.removeprefix(prefix).lower() for value in values}


def present_settings(message: types.Settings) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields()}


def read_info(bandit: types.Bandit) -> BanditInfo:
    settings = present_settings(bandit.settings)
    prior = read_prior(settings.pop("prior")) if "prior" in settings else Prior(1, 1)
    for name, value in settings.items():
        if KINDS[name] == "choice":  # A newer server may have choices that this client has not.
            settings[name] = enum_words(_FIELDS[name].enum_type).get(value, "unknown")
        elif KINDS[name] == "weights":
            settings[name] = "equal" if value.equal else tuple(value.weights) or "learned"
    buckets = read_buckets(bandit.buckets)
    return BanditInfo(
        bandit.name, buckets, prior, Settings(**settings), bandit.version, bandit.created_at
    )
