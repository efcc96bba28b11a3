"""A hash table from integer keys to dense row numbers, searched a column at a time."""

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.number_set import NumberSet
from betabucket_server.model.arrays.types import (
    NO_INTS,
    Int32s,
    Ints,
    distinct,
    grown,
)

FREE = -1


class Index:
    """Keys are not negative. A new key takes the lowest free row, so replicas number alike."""

    def __init__(self, keys: Ints = NO_INTS) -> None:
        self.keys = keys.copy()
        self.count = len(keys)  # rows ever used, free ones included
        self._free = NumberSet(keys == FREE)
        self._rehash(self.count)

    def find(self, keys: Ints) -> Ints:
        """Return each key's row, or -1."""
        return _find(self.slots, self.keys, keys)[0]

    def add(self, keys: Ints) -> Ints:
        """Return each key's row, giving one to those that have none."""
        rows, missing = _find(self.slots, self.keys, keys)
        if not missing:
            return rows
        new = distinct(keys[rows < 0])
        reused = self._free.take(len(new))
        count = self.count + len(new) - len(reused)
        self.keys = grown(self.keys, count, FREE)
        if 2 * count > len(self.slots):
            self._rehash(count)
        self.put(np.concatenate([reused, np.arange(self.count, count)]), new)
        self.count = count
        return self.find(keys)

    def put(self, rows: Ints, keys: Ints) -> None:
        """Give keys to rows that are free or have them already."""
        self.keys[rows] = keys
        _insert(self.slots, self.keys, rows[keys != FREE])

    def remove(self, rows: Ints) -> None:
        """Free distinct rows."""
        _remove(self.slots, self.keys, rows)
        self.keys[rows] = FREE
        self._free.add(rows)

    def _rehash(self, count: int) -> None:
        self.slots = np.full(slots_for(count), FREE, np.int32)
        _insert(self.slots, self.keys, np.flatnonzero(self.keys != FREE))

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.slots.nbytes


def slots_for(rows: int) -> int:
    """A power of two that keeps the table under half full."""
    return 1 << (2 * rows + 7).bit_length()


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
