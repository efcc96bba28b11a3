"""The three ways in which a bandit can take its contexts."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias
from uuid import UUID

from betabucket._wire import columns, scalars
from betabucket._wire.scalars import Key
from betabucket.v1 import types_pb2 as types

DEFAULT_SEGMENT = "default"


@dataclass(frozen=True, init=False)
class Segments:
    """Buckets known by name.

    With `names`, any other name is refused, or goes to the segment `other`. Without, any name makes
    a bucket, so a user id can be one.
    """

    names: tuple[str, ...] | None
    other: str | None

    def __init__(self, names: Iterable[Key] | None = None, *, other: str | None = None) -> None:
        declared = None if names is None else tuple(segment_names(names))
        if declared == ():
            raise scalars.refusal("names", "declare a segment, or give None to allow any name")
        vars(self).update(names=declared, other=other)


@dataclass(frozen=True, init=False)
class Hashed:
    """The named features, hashed into `count` buckets."""

    features: tuple[str, ...]
    count: int
    seed: int

    def __init__(self, features: Iterable[str], count: int, *, seed: int = 0) -> None:
        in_hash_order = tuple(sorted(columns.name_list(features, "features")))
        vars(self).update(features=in_hash_order, count=count, seed=seed)


@dataclass(frozen=True, init=False)
class Features:
    """Features that are modelled, so that each context learns from those that share its values.

    `names` take names as their values, such as a country, and `numbers` take numbers, such as an
    age. Pass all that you have: the bandit finds which matter, and cuts the numbers itself.
    """

    names: tuple[str, ...]
    numbers: tuple[str, ...]

    def __init__(self, names: Iterable[str] = (), *, numbers: Iterable[str] = ()) -> None:
        vars(self).update(
            names=tuple(sorted(columns.name_list(names, "names"))),
            numbers=tuple(sorted(columns.name_list(numbers, "numbers"))),
        )


Buckets: TypeAlias = Segments | Hashed | Features

Bucket: TypeAlias = str | int | None
"""A segment's name, or a hash bucket's number. A decision under `Features` has none."""


def segment_names(names: Iterable[Key] | Key) -> list[str]:
    one = isinstance(names, str | Integral | UUID)
    return columns.texts([names] if one else names, "names")


def buckets_message(buckets: Buckets) -> types.Buckets:
    if isinstance(buckets, Hashed):
        count, seed = scalars.whole(buckets.count, "count"), scalars.whole(buckets.seed, "seed")
        return types.Buckets(hashed=types.Hashed(features=buckets.features, count=count, seed=seed))
    if isinstance(buckets, Segments):
        other = scalars.text(buckets.other, "other")
        return types.Buckets(segments=types.Segments(names=buckets.names, other=other))
    if isinstance(buckets, Features):
        return types.Buckets(features=types.Features(names=buckets.names, numbers=buckets.numbers))
    raise scalars.unfit("buckets", buckets, "Segments(...), Hashed(...) or Features(...)")


def read_buckets(message: types.Buckets) -> Buckets:
    if message.HasField("hashed"):
        return Hashed(message.hashed.features, message.hashed.count, seed=message.hashed.seed)
    if message.HasField("features"):
        return Features(message.features.names, numbers=message.features.numbers)
    return Segments(message.segments.names or None, other=message.segments.other or None)
