"""Gives each key a place in some arrays. Unlike an `Index`, it can be changed from a kernel."""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Int32s, Ints

NONE = -1
KEY, NEXT = range(2)
REACHED, HELD, FIRST_FREE = range(3)


class Pool(NamedTuple):
    """A hash table with chains. A free place has a negative key: -2 less the next free place."""

    heads: Int32s
    links: Ints  # [places, 2]
    counts: Ints  # places ever used, places in use, and the first free one


def new_pool(keys: Ints, counts: Ints, capacity: int) -> Pool:
    """Make a pool in which `keys` have their places. `capacity` is a power of two."""
    pool = Pool(np.full(2 * capacity, NONE, np.int32), np.zeros((capacity, 2), np.int64), counts)
    pool.links[: len(keys), KEY] = keys
    _link_all(pool)
    return pool


def keys_of(pool: Pool) -> Ints:
    return pool.links[: pool.counts[REACHED], KEY]


@inlined
def _home(pool: Pool, key: int) -> np.uint64:
    spread = (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(40)
    return spread & np.uint64(len(pool.heads) - 1)


@inlined
def _link(pool: Pool, place: int) -> None:
    home = _home(pool, pool.links[place, KEY])
    pool.links[place, NEXT], pool.heads[home] = pool.heads[home], place


@kernel
def _link_all(pool: Pool) -> None:
    for place in range(pool.counts[REACHED]):
        if pool.links[place, KEY] >= 0:
            _link(pool, place)


@inlined
def find(pool: Pool, key: int) -> int:
    place: int = np.int64(pool.heads[_home(pool, key)])  # type: ignore[assignment]
    while place != NONE and pool.links[np.uint64(place), KEY] != key:
        place = pool.links[np.uint64(place), NEXT]
    return place


@inlined
def claim(pool: Pool, key: int) -> int:
    """Give a place to a new key. The caller has seen to it that there is room."""
    place: int = pool.counts[FIRST_FREE]
    if place == NONE:
        place = pool.counts[REACHED]
        pool.counts[REACHED] += 1
    else:
        pool.counts[FIRST_FREE] = -2 - pool.links[place, KEY]
    pool.counts[HELD] += 1
    pool.links[place, KEY] = key
    _link(pool, place)
    return place


@inlined
def release(pool: Pool, place: int) -> None:
    home = _home(pool, pool.links[place, KEY])
    before = np.int64(pool.heads[home])
    if before == place:
        pool.heads[home] = pool.links[place, NEXT]
    else:
        while pool.links[before, NEXT] != place:
            before = pool.links[before, NEXT]
        pool.links[before, NEXT] = pool.links[place, NEXT]
    pool.links[place, KEY], pool.counts[FIRST_FREE] = -2 - pool.counts[FIRST_FREE], place
    pool.counts[HELD] -= 1
