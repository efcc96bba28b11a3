"""A dictionary from names to numbers that can hold millions without stopping the process.

A dict that outgrows its table moves every entry at once, with the GIL held. So a large one is cut
into shards. They are of unequal sizes, or they would all outgrow their tables in the same call.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import cast

import numpy as np

from betabucket_server.model.arrays.types import Ints

UNSHARDED = 2**17  # the most names that are kept in one dict
_SHARDS, _HASH_BITS = 64, 12
# The shard for each value of a hash's top bits. The largest gets twice as many as the smallest.
_SHARD_OF = (_SHARDS * np.log2(1 + np.arange(2**_HASH_BITS) / 2**_HASH_BITS)).astype(np.int64)


class NameNumbers(Mapping[str, int]):
    def __init__(self) -> None:
        self._shards: list[dict[str, int]] = [{}]
        self._shard_by_hash = np.empty(0, object)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self._shards)

    def __getitem__(self, name: str) -> int:
        return next(self._shards_of([name]))[name]

    def find(self, names: Sequence[str]) -> Ints:
        """Return each name's number, or -1."""
        if len(self._shards) == 1:
            found = map(self._shards[0].get, names, repeat(-1))
        else:
            found = map(dict.get, self._shards_of(names), names, repeat(-1))
        return np.fromiter(found, np.int64, len(names))

    def add(self, names: Sequence[str], numbers: Sequence[int]) -> None:
        """Add distinct names that are new."""
        self._count += len(names)
        if self._count > UNSHARDED and len(self._shards) == 1:
            (whole,), self._shards = self._shards, [{} for _ in range(_SHARDS)]
            self._shard_by_hash = np.array(self._shards, object)[_SHARD_OF]
            names, numbers = [*whole, *names], [*whole.values(), *numbers]
        deque(map(dict.__setitem__, self._shards_of(names), names, numbers), maxlen=0)

    def remove(self, names: Sequence[str]) -> None:
        self._count -= len(names)
        for shard, name in zip(self._shards_of(names), names, strict=True):
            del shard[name]

    def _shards_of(self, names: Sequence[str]) -> Iterator[dict[str, int]]:
        if len(self._shards) == 1:
            return repeat(self._shards[0], len(names))
        hashes = np.fromiter(map(hash, names), np.int64, len(names)).view(np.uint64)
        shards = self._shard_by_hash[hashes >> np.uint64(64 - _HASH_BITS)].tolist()
        return cast("Iterator[dict[str, int]]", iter(shards))
