"""The values of features, which stand in for buckets: which are common, and what to call them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from betabucket_server.model.arrays.types import Codes
from betabucket_server.model.priors.features.codes import MISSING, number_values
from betabucket_server.model.priors.features.traffic import Value, common_values
from betabucket_server.service.views.feature_view import FeatureView


@dataclass(frozen=True, slots=True)
class Audience:
    """The traffic that has some values. Audiences of different features overlap."""

    label: str
    given: dict[int, Codes]  # by slot: one code, or a sample of a range's numbers
    support: float  # the trials of its rarest value
    trials: float = np.nan  # counted only for a common value
    feature: str | None = None
    value: str | None = None
    rank: int = 0  # among its feature's common values


EVERYONE = Audience("all traffic", {}, np.inf)


def common_audiences(model: FeatureView, feature: str) -> list[Audience]:
    """One for each common value, busiest first; or for each range of a number, in order."""
    slot = model.slots[feature]
    values = common_values(model.estimator, slot)
    if feature in model.numbers:
        texts = _range_texts(values)
    else:
        texts = [_name(model, slot, int(value.codes[0])) for value in values]
    return [
        Audience(_label(feature, text), {slot: codes}, trials, trials, feature, text, rank)
        for rank, ((codes, trials), text) in enumerate(zip(values, texts, strict=True))
    ]


def asked_audience(
    model: FeatureView, asked: dict[str, tuple[int, str]], common: dict[str, list[Audience]]
) -> Audience:
    """The audience of a partial context, given as each feature's code and text."""
    parts = [_one_value(model, name, *asked[name], common[name]) for name in asked]
    if len(parts) < 2:
        return parts[0] if parts else EVERYONE
    return Audience(
        ", ".join(part.label for part in parts),
        {slot: codes for part in parts for slot, codes in part.given.items()},
        min(part.support for part in parts),
    )


def distinctly_labelled(audiences: list[Audience]) -> Iterator[Audience]:
    """Cells name their audience by its label, and "a=b=c" could be of the feature "a" or "a=b"."""
    taken = set()
    for audience in audiences:
        label = audience.label
        while label in taken:
            label += "'"
        taken.add(label)
        yield audience if label == audience.label else replace(audience, label=label)


def _one_value(
    model: FeatureView, feature: str, code: int, text: str, common: list[Audience]
) -> Audience:
    slot, codes, support = model.slots[feature], np.array([code], np.uint32), 0.0
    if feature in model.numbers and code != MISSING:
        (number,) = number_values(codes)
        text, ranges = f"{number:g}", [each for each in common if each.value]
        begun = [each for each in ranges if number_values(each.given[slot][:1]) <= number]
        support = next((each.support for each in begun[-1:] + ranges), 0.0)
    else:
        for each in common:
            if each.given[slot][0] == code:
                return replace(each, label=_label(feature, text), value=text)
    return Audience(_label(feature, text), {slot: codes}, support, feature=feature, value=text)


def _label(feature: str, text: str) -> str:
    return f"{feature}={text}" if text else f"{feature} missing"


def _name(model: FeatureView, slot: int, code: int) -> str:
    return "" if code == MISSING else model.texts.get(slot, {}).get(code, f"#{code:08x}")


def _range_texts(ranges: list[Value]) -> list[str]:
    """Each range's lowest and highest number, to four digits or as many as tell them apart."""
    ends = [number_values(each.codes[[0, -1]]).tolist() for each in ranges]
    numbers = {number for pair in ends for number in pair if not np.isnan(number)}
    for digits in (4, 5, 6):
        texts = {number: f"{float(f'{number:.{digits}g}'):g}" for number in numbers}
        if len(set(texts.values())) == len(numbers):
            break
    return [" to ".join(dict.fromkeys(texts.get(end, "") for end in pair)) for pair in ends]
