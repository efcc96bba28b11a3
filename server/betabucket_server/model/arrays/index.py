"""A hash table from integer keys to dense row numbers, searched a column at a time."""

import heapq

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import NO_INTS, Int32s, Ints, grown

FREE = -1


class Index:
    """Keys are not negative. A new key takes the lowest free row, so replicas number alike."""

    def __init__(self, keys: Ints = NO_INTS) -> None:
        self.keys = keys.copy()
        self.count = len(keys)  # rows ever used, free ones included
        self._free: list[int] = np.flatnonzero(keys == FREE).tolist()
        self._rehash()

    def find(self, keys: Ints) -> Ints:
        """Return each key's row, or -1."""
        return _find(self.slots, self.keys, keys)[0]

    def add(self, keys: Ints) -> Ints:
        """Return each key's row, giving one to those that have none."""
        rows, missing = _find(self.slots, self.keys, keys)
        if not missing:
            return rows
        new = np.unique(keys[rows < 0])
        reused = [heapq.heappop(self._free) for _ in range(min(len(new), len(self._free)))]
        first, self.count = self.count, self.count + len(new) - len(reused)
        given = np.concatenate([np.array(reused, np.int64), np.arange(first, self.count)])
        self.keys = grown(self.keys, self.count, FREE)
        self.keys[given] = new
        if 2 * self.count > len(self.slots):
            self._rehash()
        else:
            _insert(self.slots, self.keys, given)
        return self.find(keys)

    def remove(self, rows: Ints) -> None:
        """Free distinct rows."""
        _remove(self.slots, self.keys, rows)
        self.keys[rows] = FREE
        for row in rows.tolist():
            heapq.heappush(self._free, row)

    def _rehash(self) -> None:
        self.slots = np.full(1 << (2 * self.count + 7).bit_length(), FREE, np.int32)
        _insert(self.slots, self.keys, np.flatnonzero(self.keys != FREE))

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.slots.nbytes


@inlined
def _home(key: int, mask: int) -> int:
    return int((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33)) & mask


@inlined
def _slot_of(slots: Int32s, keys: Ints, key: int) -> int:
    """Probe to the slot that holds `key`, or to the free one where it belongs."""
    mask = len(slots) - 1
    slot = np.int64(_home(key, mask))
    while slots[slot] != FREE and keys[slots[slot]] != key:
        slot = (slot + 1) & mask
    return int(slot)


@inlined
def row_of(slots: Int32s, keys: Ints, key: int) -> int:
    return int(slots[_slot_of(slots, keys, key)])


@kernel
def _find(slots: Int32s, keys: Ints, wanted: Ints) -> tuple[Ints, bool]:
    rows = np.empty(len(wanted), np.int64)
    missing = False
    for i in range(len(wanted)):
        rows[i] = row_of(slots, keys, wanted[i])
        missing |= rows[i] == FREE
    return rows, missing


@kernel
def _insert(slots: Int32s, keys: Ints, rows: Ints) -> None:
    for row in rows:
        slots[_slot_of(slots, keys, keys[row])] = row


@kernel
def _remove(slots: Int32s, keys: Ints, rows: Ints) -> None:
    mask = len(slots) - 1
    for row in rows:
        slot = _slot_of(slots, keys, keys[row])
        slots[slot] = FREE
        # The gap would hide the rest of the cluster from a probe, so place those keys again.
        slot = (slot + 1) & mask
        while slots[slot] != FREE:
            moved, slots[slot] = slots[slot], FREE
            slots[_slot_of(slots, keys, keys[moved])] = moved
            slot = (slot + 1) & mask
