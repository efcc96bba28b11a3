"""Settings to and from the wire, where each has the name that it is declared with."""

from typing import Any

from msgspec import structs

from betabucket.v1 import types_pb2 as wire
from betabucket_server.model.errors import Invalid
from betabucket_server.model.settings import DECLARED, PositionWeights, Prior, Settings


def read_prior(message: wire.Prior) -> Prior:
    if not message.learned:
        return Prior(message.alpha, message.beta)
    if message.alpha or message.beta:
        raise Invalid("prior", "a learned prior takes no alpha or beta")
    return Prior(learned=True)


def _read_weights(message: wire.PositionWeights) -> PositionWeights:
    if message.equal and message.weights:
        raise Invalid("position_weights", "give either equal or weights, not both")
    return "equal" if message.equal else tuple(message.weights) or "learned"


def read_settings(message: wire.Settings) -> Settings:
    """A setting that is absent, or an enum's UNSPECIFIED, has its default."""
    given: dict[str, Any] = {}
    for field, value in message.ListFields():
        if field.name == "prior":
            given["prior"] = read_prior(value)
        elif field.name == "position_weights":
            given[field.name] = _read_weights(value)
        elif field.enum_type is None:
            given[field.name] = value
        elif value:
            choices = _choices_by_enum_name(field.name)
            if (known := field.enum_type.values_by_number.get(value)) is None:
                raise Invalid(field.name, f"use {' or '.join(choices)}")
            given[field.name] = choices[known.name]
    return Settings(**given)


def named_settings(names: list[str], message: wire.Settings, present: Settings) -> list[str]:
    """Read the names of the settings to change, which may be spelt as in JSON."""
    if not names:
        given = read_settings(message)
        for field, _ in message.ListFields():
            if getattr(given, field.name) != getattr(present, field.name):
                raise Invalid("fields", f"name each setting to change, such as {field.name!r}")
    by_json_name = {field.json_name: field.name for field in wire.Settings.DESCRIPTOR.fields}
    return [by_json_name.get(name, name) for name in names]


def settings_message(settings: Settings) -> wire.Settings:
    fields, prior = structs.asdict(settings), settings.prior
    fields["prior"] = {"learned": True} if prior.learned else structs.asdict(prior)
    weights = settings.position_weights
    fields["position_weights"] = (
        {"equal": weights == "equal"} if isinstance(weights, str) else {"weights": weights}
    )
    for name, setting in DECLARED.items():
        if setting.choices:
            enum_names = {choice: key for key, choice in _choices_by_enum_name(name).items()}
            fields[name] = enum_names.get(fields[name])
    return wire.Settings(**fields)


def _choices_by_enum_name(setting: str) -> dict[str, str]:
    """Such as {"SILENCE_IGNORE": "ignore", ...}."""
    enum: Any = wire.Settings.DESCRIPTOR.fields_by_name[setting].enum_type
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {prefix + choice.upper(): choice for choice in DECLARED[setting].choices}
