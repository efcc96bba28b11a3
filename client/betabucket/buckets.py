"""The two ways in which a bandit groups its contexts."""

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


Buckets: TypeAlias = Segments | Hashed

Bucket: TypeAlias = str | int
"""A segment's name, or a hash bucket's number."""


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
    raise scalars.unfit("buckets", buckets, "Segments(...) or Hashed(...)")


def read_buckets(message: types.Buckets) -> Buckets:
    if message.HasField("hashed"):
        return Hashed(message.hashed.features, message.hashed.count, seed=message.hashed.seed)
    return Segments(message.segments.names or None, other=message.segments.other or None)
