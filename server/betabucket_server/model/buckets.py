"""The three ways to take contexts, and the hash, which is fixed for ever."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import repeat

import mmh3
import numpy as np
from msgspec import Struct

from betabucket_server.model import limits
from betabucket_server.model.arrays.types import Codes, Ints
from betabucket_server.model.errors import Conflict, Invalid, quoted, require_length

DEFAULT_SEGMENT = "default"
SEPARATOR = "\x1f"


class Segments(Struct, frozen=True, tag=True):
    """With no names, any name makes a bucket."""

    names: tuple[str, ...] = ()
    other: str | None = None

    @classmethod
    def declare(cls, names: Sequence[str], other: str | None = None) -> "Segments":
        limits.within("segments", len(names), limits.LISTED_NAMES, "names", "leave them open")
        limits.check_names("segments", names)
        if other is None:
            return cls(tuple(sorted(set(names))))
        if not names:
            raise Invalid("other", "needs declared names; without them every name is a segment")
        limits.check_names("other", [other])
        return cls(tuple(sorted({*names, other})), other)

    def includes(self, fewer: "Segments") -> bool:
        """Whether these could have come from `fewer` by declaring more."""
        has_names = bool(fewer.names) and set(fewer.names) <= set(self.names)
        return has_names and fewer.other in (None, self.other)

    def check_change_from(self, old: "Segments") -> None:
        if self.includes(old) or self == old:
            return
        if not (old.names and self.names):
            text = "segments cannot change between open and declared; create another bandit"
        elif old.other not in (None, self.other):
            text = f"other cannot change; keep other={quoted(old.other or '')}"
        else:
            lacking = quoted(min(set(old.names) - set(self.names)))
            text = f"segments can be added but not dropped; list them all, with {lacking}"
        raise Invalid("buckets", text)

    def joined(self, more: "Segments") -> "Segments":
        if self.other and more.other and self.other != more.other:
            raise Conflict("buckets", f"someone else made {quoted(self.other)} the other segment")
        return Segments.declare([*self.names, *more.names], self.other or more.other)


class Hashed(Struct, frozen=True, tag=True):
    features: tuple[str, ...]
    count: int
    seed: int = 0

    @classmethod
    def declare(cls, features: Sequence[str], count: int, seed: int = 0) -> "Hashed":
        limits.within("features", len(features), limits.HASHED_FEATURES, "features", "hash fewer")
        limits.check_names("features", features)
        if not features or len(set(features)) < len(features):
            raise Invalid("features", "name at least one feature, and none twice")
        if count < 1:
            raise Invalid("count", "there must be at least one bucket")
        limits.within("count", count, limits.HASH_BUCKETS, "buckets", "use fewer")
        return cls(tuple(sorted(features)), count, seed)

    def buckets(self, columns: Mapping[str, Sequence[str]], rows: int) -> Ints:
        for name, values in columns.items():
            if name not in self.features:
                declared = ", ".join(map(quoted, self.features[:8]))
                text = f"{quoted(name)} is not declared; this bandit hashes {declared}"
                raise Invalid("features", text, (row for row, value in enumerate(values) if value))
            require_length(f"features.{name}", len(values), rows)
        ordered = [columns.get(name) or repeat("", rows) for name in self.features]
        keys = map(SEPARATOR.join, zip(*ordered, strict=True))
        return murmur(keys, self.seed, rows) % self.count


class Features(Struct, frozen=True, tag=True):
    """Every context is in the one bucket 0, and is known to the model by its codes."""

    names: tuple[str, ...]
    numbers: tuple[str, ...]

    @classmethod
    def declare(cls, names: Sequence[str], numbers: Sequence[str]) -> "Features":
        both = [*names, *numbers]
        if not both:
            raise Invalid("features", "name at least one feature")
        if len(both) > limits.FEATURES:
            advice = f"drop some, such as the first past it, {quoted(both[limits.FEATURES])}"
            limits.within("features", len(both), limits.FEATURES, "features", advice)
        limits.check_names("features", both)
        if twice := [name for name, count in Counter(both).items() if count > 1]:
            raise Invalid("features", f"{quoted(twice[0])} is named twice; name each once")
        return cls(tuple(sorted(names)), tuple(sorted(numbers)))

    @property
    def columns(self) -> tuple[str, ...]:
        """The features in the order of a context's codes."""
        return self.names + self.numbers


Buckets = Segments | Hashed | Features


def text_codes(texts: Collection[str]) -> Codes:
    """The top 30 bits of each text's hash. That of a missing value, the empty text, is 0."""
    return (murmur(texts, 0, len(texts)) >> 2).astype(np.uint32)


def murmur(texts: Iterable[str], seed: int, count: int) -> Ints:
    """Unsigned MurmurHash3 x86_32 of each text's UTF-8."""
    return np.fromiter(map(mmh3.hash, texts, repeat(seed), repeat(False)), np.int64, count)
