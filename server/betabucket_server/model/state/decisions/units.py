"""Under `sticky_for`, the id of the decision that each unit holds. A unit is known by a keyed hash.

Units are kept in generations, by when they got their decisions. Only the newest changes, so the
others are saved once. Each is small and expires whole, so neither growth nor expiry takes long.
"""

import math
from collections.abc import Iterator, Sequence

import mmh3
import numpy as np
from numpy import uint64

from betabucket_server.model import limits
from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.index import Index
from betabucket_server.model.arrays.types import Bytes, Flags, Ints, Words, grown
from betabucket_server.model.format.decisions import NONE
from betabucket_server.model.format.events import Stuck
from betabucket_server.model.format.ids import BODY_LENGTH, claims, unpack, widened
from betabucket_server.model.format.siphash import absorb, digest, keyed
from betabucket_server.model.format.snapshots import Moment, SavedUnits

_INDEX_BYTES = 24  # for each unit: its key, and up to four slots of the hash table
_GENERATION_BYTES = 16 * 2**20
_GENERATIONS_IN_A_TERM = 8  # So a unit is kept up to an eighth longer than it is needed.


def unit_keys(units: Sequence[str], secret: Words) -> Ints:
    """63 bits of SipHash-2-4 of each unit's 128-bit MurmurHash3; NONE for the empty text."""
    halves = np.frombuffer(bytearray().join(map(mmh3.hash_bytes, units)), np.uint64)
    return _keys(halves.reshape(-1, 2), secret)


@kernel
def _keys(hashes: Words, secret: Words) -> Ints:
    keys = np.full(len(hashes), NONE)
    for i in range(len(hashes)):
        if hashes[i, 0] or hashes[i, 1]:  # The empty text hashes to zero.
            state = absorb(absorb(keyed(secret), hashes[i, 0]), hashes[i, 1])
            keys[i] = digest(state, 2) >> uint64(1)
    return keys


class _Generation:
    def __init__(self, saved: SavedUnits) -> None:
        self.index, self.ids = Index(saved.keys), saved.ids
        self.closes_at, self.expires_at = saved.closes_at, saved.expires_at
        self.changed = saved.changed

    def size(self, more: int = 0) -> int:
        """In bytes, by a rule that gives the same on every replica."""
        return int((self.index.count + more) * (self.ids.shape[1] + _INDEX_BYTES))

    def takes(self, ids: Bytes, time: float) -> bool:
        fits = self.size(more=len(ids)) <= _GENERATION_BYTES
        return fits and time < self.closes_at and ids.shape[1] == self.ids.shape[1]

    def make_room(self) -> None:
        """Once it is not small, take all that it can need: pages cost nothing until written."""
        if (count := self.index.count) > len(self.ids):
            most = _GENERATION_BYTES // (self.ids.shape[1] + _INDEX_BYTES)
            self.ids = grown(self.ids, count if count < most // 32 else max(count, most))

    def close(self) -> None:
        """Give back the room that its keys had to grow in."""
        self.index.keys = self.index.keys[: self.index.count].copy()


class Units:
    def __init__(self, saved: dict[int, SavedUnits]) -> None:
        # By the sequence of the event that opened each, oldest first.
        self._generations = {number: _Generation(each) for number, each in saved.items()}

    def find(self, keys: Ints, since: int = -1) -> Bytes:
        """Return the id that each unit last got, which may no longer hold, or a blank row.

        Generations that have not changed after the sequence `since` are left out.
        """
        held, missing = np.zeros((len(keys), BODY_LENGTH), np.uint8), np.arange(len(keys))
        for each in reversed(self._generations.values()):
            if each.changed <= since or not len(keys):
                break
            rows = each.index.find(keys)
            if (found := rows >= 0).all() and len(keys) == len(held):
                return each.ids.take(rows, axis=0)
            if found.any():
                held = widened(held, each.ids.shape[1])
                held[missing[found], : each.ids.shape[1]] = each.ids.take(rows[found], axis=0)
                keys, missing = keys[~found], missing[~found]
        return held

    def judge(self, event: Stuck) -> Flags:
        """Say which of the new decisions stand: the first written for each unit."""
        held = self.find(event.units, since=event.as_of)
        stands: Flags = held[:, 0] == 0
        if not stands.all():
            serials = claims(unpack(held[~stands])[0])["serial"]
            stands[~stands] = serials == event.replaced[~stands]
        return stands

    def keep(self, event: Stuck, stands: Flags, now: Moment) -> None:
        kept = np.flatnonzero(stands & (event.units != NONE))
        if len(kept) and now.settings.sticky_for:
            ids = event.ids.take(kept, axis=0)[:, : np.count_nonzero(event.ids[kept[0]])]
            self._put(event.units[kept], ids, now.settings.sticky_for, now)

    def _put(self, keys: Ints, ids: Bytes, term: float, now: Moment) -> None:
        """Give distinct units ids of one length. At the limit, the oldest units lose theirs."""
        newest = next(reversed(self._generations.values()), None)
        if newest is None or not newest.takes(ids, now.time):
            if newest is not None:
                newest.close()
            closes_at = now.time + term / _GENERATIONS_IN_A_TERM
            newest = _Generation(SavedUnits(keys[:0], ids[:0].copy(), closes_at, 0.0, 0))
            self._generations[now.sequence] = newest
        rows = newest.index.add(keys)
        newest.make_room()
        newest.ids[rows] = ids
        newest.expires_at, newest.changed = max(newest.expires_at, now.time + term), now.sequence
        while self.size > limits.UNIT_BYTES:
            self._drop_oldest()

    @property
    def size(self) -> int:
        return sum(each.size() for each in self._generations.values())

    def next_expiry(self) -> float:
        """Only the oldest may go, or a unit could get back a decision that was replaced."""
        return next((each.expires_at for each in self._generations.values()), math.inf)

    def expire(self, now: float) -> None:
        while self.next_expiry() <= now:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        del self._generations[next(iter(self._generations))]

    def clear(self) -> None:
        self._generations.clear()

    def save(self, since: int) -> Iterator[tuple[int, SavedUnits | None]]:
        """Give the generations that changed after the sequence `since`, and name the rest."""
        newest = next(reversed(self._generations), None)
        for number, each in self._generations.items():
            if each.changed <= since:
                yield number, None
                continue
            keys, ids = each.index.keys[: each.index.count], each.ids[: each.index.count]
            if number == newest:
                keys, ids = keys.copy(), ids.copy()
            yield number, SavedUnits(keys, ids, each.closes_at, each.expires_at, each.changed)
