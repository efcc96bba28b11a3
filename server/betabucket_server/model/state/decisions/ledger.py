"""What is known of each decision, so that it counts once, at its highest reward.

Serials are consecutive, so three bits, kept in blocks, say all there is to say of most decisions
(`ledger_bits.py`). Only a reward between 0 and 1 takes more. A block goes when the last of its ids
can no longer be updated.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.grid import Grid
from betabucket_server.model.arrays.index import FREE, Index
from betabucket_server.model.arrays.types import NO_INTS, Bytes, Flags, Floats, Ints, Records
from betabucket_server.model.format.events import Reported
from betabucket_server.model.format.records import BLOCK, BLOCK_BITS
from betabucket_server.model.format.snapshots import LedgerBlock, Moment
from betabucket_server.model.pausing import give_way
from betabucket_server.model.state.decisions import ledger_bits
from betabucket_server.model.state.decisions.ledger_bits import FULL, REPORTED, SHOWN, Gains, Status

FRACTION_BITS = 10  # Those rewards lie in rows of 2^10 serials: a short row is quick to insert in.
_BLOCKS_PER_STEP = 128  # 3 MB


class Ledger:
    def __init__(self, saved: Iterable[LedgerBlock] = ()) -> None:
        saved = list(saved)
        self._index = Index(np.array([each.key for each in saved], np.int64))
        self._blocks = np.concatenate([np.empty(0, BLOCK), *(each.block for each in saved)])
        self._fractions = Grid(1, (each.fractions for each in saved))

    def mark_shown(
        self, decisions: Records, revisions: Records, sequence: int, shown: bool
    ) -> Gains:
        """Note that decisions were issued, or take that back for those not reported since."""
        rows = self._block_rows(decisions)
        return ledger_bits.mark_shown(self._blocks, rows, decisions, revisions, sequence, shown)

    def mark_served(self, decisions: Records, revisions: Records, sequence: int) -> Gains:
        """Note that decisions fetched ahead were shown, and credit the rewards that waited."""
        return self._serve_or_retract(decisions, revisions, sequence, retract=False)[0]

    def report(
        self, decisions: Records, event: Reported, revisions: Records, now: Moment
    ) -> tuple[Bytes, Gains]:
        """Take the decisions' rewards in order, and return a status for each."""
        rewards = event.rewards
        statuses, fractional = ledger_bits.screen(decisions, rewards, now.time)
        rows = self._block_rows(decisions)
        places = NO_INTS
        if fractional or self._fractions.size:
            keys, columns = serial_cells(decisions)
            wanted = (rows >= 0) & (rewards > 0) & (rewards < 1)
            self._fractions.reserve(keys[wanted], columns[wanted], give_way)
            places = self._fractions.find(keys, columns)
        gains = ledger_bits.report(
            self._blocks,
            rows,
            self._fractions.values[0],
            places,
            decisions,
            rewards,
            event.occurred_at,
            statuses,
            revisions,
            now.sequence,
            now.time,
        )
        return statuses, gains

    def retract(self, decisions: Records, revisions: Records, now: Moment) -> tuple[Bytes, Gains]:
        """Take back all that the decisions have gained, and return a status for each."""
        statuses, _ = ledger_bits.screen(decisions, np.zeros(len(decisions)), now.time)
        gains, again = self._serve_or_retract(decisions, revisions, now.sequence, retract=True)
        statuses[statuses == 0], statuses[again] = Status.APPLIED, Status.DUPLICATE
        return statuses, gains

    def _serve_or_retract(
        self, decisions: Records, revisions: Records, sequence: int, retract: bool
    ) -> tuple[Gains, Flags]:
        rows, fractions = self._block_rows(decisions), self._fractions_of(decisions)
        return ledger_bits.serve_or_retract(
            self._blocks, rows, fractions, decisions, revisions, sequence, retract
        )

    def highest_rewards(self, decisions: Records) -> Floats:
        """The reward at which each decision counts, or 0."""
        return np.where(self._bits_of(decisions)[FULL], 1.0, self._fractions_of(decisions))

    def standing(self, decisions: Records) -> tuple[Flags, Flags]:
        """Say which decisions count as shown, and which were retracted."""
        bits = self._bits_of(decisions)
        return bits[SHOWN], bits[FULL] & ~bits[REPORTED]

    def reported(self, decisions: Records) -> Flags:
        reported: Flags = self._bits_of(decisions)[REPORTED]
        return reported

    def _bits_of(self, decisions: Records) -> Flags:
        serials, bits = decisions["serial"], np.zeros((3, len(decisions)), np.bool_)
        rows = self._index.find((serials >> BLOCK_BITS).astype(np.int64))
        known = np.flatnonzero((rows >= 0) & (rows < len(self._blocks)))
        offsets = (serials[known] & (2**BLOCK_BITS - 1)).astype(np.int64)
        bits[:, known] = self._blocks["bits"][rows[known], offsets >> 3].T >> (offsets & 7) & 1
        return bits

    def _fractions_of(self, decisions: Records) -> Floats:
        fractions = np.zeros(len(decisions))
        if self._fractions.size:
            places = self._fractions.find(*serial_cells(decisions))
            fractions[places >= 0] = self._fractions.values[0, places[places >= 0]]
        return fractions

    def _block_rows(self, decisions: Records) -> Ints:
        """Return the block of each tagged decision, and -1 for the rest."""
        keys, all_tagged = _block_keys(decisions)
        if all_tagged:
            rows = self._index.add(keys)
        else:
            self._index.add(keys[keys >= 0])
            rows = self._index.find(keys)
        if self._index.count > len(self._blocks):
            self._grow()
        return rows

    def _grow(self) -> None:
        larger = np.zeros(self._index.count * 3 // 2, BLOCK)
        for first in range(0, len(self._blocks), _BLOCKS_PER_STEP):
            give_way()
            some = self._blocks[first : first + _BLOCKS_PER_STEP]
            larger[first : first + len(some)] = some
        self._blocks = larger

    def _live_rows(self) -> Ints:
        """In a pause of `_grow`, the index has rows that the blocks do not have yet."""
        return np.flatnonzero(self._index.keys[: len(self._blocks)] != FREE)

    def _fraction_rows(self, block_row: int) -> Ints:
        count = 2 ** (BLOCK_BITS - FRACTION_BITS)
        return self._fractions.rows_of(self._index.keys[block_row] * count + np.arange(count))

    def next_expiry(self) -> float:
        return float(self._blocks["deadline"][self._live_rows()].min(initial=math.inf))

    def expire(self, now: float) -> None:
        rows = self._live_rows()
        rows = rows[self._blocks["deadline"][rows] < now]
        for row in rows:
            self._fractions.drop_rows(self._fraction_rows(row))
        self._blocks[rows] = 0
        self._index.remove(rows)

    def save(self, since: int) -> Iterator[tuple[int, LedgerBlock | None]]:
        """Copy the blocks that changed after the sequence `since`, and name the rest."""
        for row in self._live_rows():
            key = int(self._index.keys[row])
            if self._blocks["changed"][row] <= since:
                yield key, None
            else:
                fractions = self._fractions.copy_rows(self._fraction_rows(row))
                yield key, LedgerBlock(key, self._blocks[row : row + 1].copy(), fractions)

    @property
    def nbytes(self) -> int:
        return self._index.nbytes + self._blocks.nbytes + self._fractions.nbytes


def serial_cells(decisions: Records) -> tuple[Ints, Ints]:
    """Each decision's key and column, in a grid that holds something for just a few of them."""
    keys, columns = decisions["serial"] >> FRACTION_BITS, decisions["serial"] % 2**FRACTION_BITS
    return keys.astype(np.int64), columns.astype(np.int64)


@kernel
def _block_keys(decisions: Records) -> tuple[Ints, bool]:
    keys = np.empty(len(decisions), np.int64)
    all_tagged = True
    for i in range(len(decisions)):
        tagged = decisions[i].tag != 0
        keys[i] = np.int64(decisions[i].serial >> np.uint64(BLOCK_BITS)) if tagged else -1
        all_tagged &= tagged
    return keys, all_tagged
