"""Reads a running bandit's cells, a few buckets at a time."""

from dataclasses import dataclass

import numpy as np

from betabucket_server.analysis.throttle import steps
from betabucket_server.model.arrays.extents import LENGTH
from betabucket_server.model.arrays.types import Flags, Floats, Ints
from betabucket_server.model.state.arms import ArmState
from betabucket_server.model.state.cells import PENDING, TRIALS, WEIGHED_SUCCESSES, WEIGHED_TRIALS
from betabucket_server.service.live import LiveBandit

# Thompson sampling would have tried an arm by the time that a bucket has this many trials, and
# this many for each arm that it did try. One that it has not is taken not to be on offer there.
_WELL_TRIED, _WELL_TRIED_PER_ARM = 500, 100
_ARM_BITS = 24


@dataclass(slots=True)
class Block:
    """Cells, in order of bucket and then of arm."""

    keys: Ints  # of the buckets
    owners: Ints  # each cell's bucket, as an index into `keys`
    arms: Ints  # or, for tallies, their columns
    values: Floats  # the planes of `model.cells`, decayed to the present

    def sums(self, amounts: Floats | Flags) -> Floats:
        return np.bincount(self.owners, amounts, len(self.keys)).astype(np.float64)

    def only(self, cells: Flags | Ints) -> "Block":
        return Block(self.keys, self.owners[cells], self.arms[cells], self.values[:, cells])

    def has_data(self) -> Flags:
        return np.asarray(self.values[TRIALS] + self.values[PENDING] > 0)


class Reader:
    """Knows the arms as they were when it was made, and passes over any that came later."""

    def __init__(self, live: LiveBandit) -> None:
        self.lock = live.lock
        with live.lock:
            self.bandit, self._selector, self.now = live.bandit, live.selector, live.now()
            self.settings, self._as_of = self.bandit.settings, self.bandit.now.sequence
            self.arms, self.arm_names = self.bandit.arms.table.copy(), self.bandit.arms.names.copy()
            self._age = self.bandit.revisions.age(self.now)
        self.exists: Flags = self.arms["tag"] != 0
        self.active: Flags = self.arms["state"] == ArmState.ACTIVE
        self._pool = np.flatnonzero(self.active)
        self._new = np.flatnonzero(self.active & (self.arms["trials"] == 0))

    def lengths(self, keys: Ints) -> Ints:
        """How many cells each key has stored."""
        lengths = np.zeros(len(keys), np.int64)
        for step in steps(np.zeros_like(lengths)):
            with self.lock:
                grid = self.bandit.cells.grid
                rows = grid.index.find(keys[step])
                lengths[step][rows >= 0] = grid.runs[rows[rows >= 0], LENGTH]
        return lengths

    def segments(self, keys: Ints) -> list[str] | None:
        """The buckets' names, empty for any that has been forgotten since."""
        if (segments := self.bandit.segments) is None:
            return None
        with self.lock:
            same = segments.table["born"][keys] <= self._as_of
            names: list[str] = segments.names[np.where(same, keys, -1)].tolist()
        return names

    def stored(self, keys: Ints) -> Block:
        with self.lock:
            cells = self.bandit.cells
            rows = cells.grid.index.find(keys)
            present = np.flatnonzero(rows >= 0)
            piece, origins = cells.grid.copy_rows(rows[present]), cells.origins[rows[present]]
        decay = np.repeat(np.exp2(origins - self._age), piece.lengths)
        piece.values[WEIGHED_TRIALS : WEIGHED_SUCCESSES + 1] *= decay
        owners = np.repeat(present, piece.lengths)
        return Block(keys, owners, piece.columns.astype(np.int64), piece.values)

    def cells(self, keys: Ints) -> Block:
        """The cells that have data."""
        block = self.stored(keys)
        with self.lock:
            born = self.bandit.arms.table["born"][block.arms]
        return _kept(
            block, block.has_data() & (born <= self._as_of) & (block.arms < len(self.arms))
        )

    def contenders(self, block: Block) -> Ints:
        """How many arms each bucket compares, at most: the tried, and the untried on offer."""
        tried = block.sums(self.active[block.arms]).astype(np.int64)
        offered = np.minimum(tried + len(self._new), len(self._pool))
        return np.where(self._well_tried(block), offered, len(self._pool))

    def _well_tried(self, block: Block) -> Flags:
        needed = np.maximum(_WELL_TRIED_PER_ARM * block.sums(block.has_data()), _WELL_TRIED)
        return np.asarray(block.sums(block.values[TRIALS]) >= needed)

    def with_untried(self, block: Block, every_arm: bool = False) -> tuple[Block, Flags]:
        """Add the arms that compete at their prior, and say which cells are compared."""
        well_tried, buckets = self._well_tried(block), np.arange(len(block.keys))
        had = block.owners << _ARM_BITS | block.arms
        offered = np.concatenate(
            [
                (buckets[well_tried, None] << _ARM_BITS | self._new).ravel(),
                (buckets[~well_tried, None] << _ARM_BITS | self._pool).ravel(),
            ]
        )
        others = (
            [(buckets[:, None] << _ARM_BITS | np.flatnonzero(self.exists)).ravel()]
            if every_arm
            else []
        )
        codes = np.sort(np.concatenate([had, offered, *others]))
        codes = codes[np.diff(codes, prepend=-1) > 0]
        values = np.zeros((len(block.values), len(codes)))
        values[:, np.searchsorted(codes, had)] = block.values
        whole = Block(block.keys, codes >> _ARM_BITS, codes & (2**_ARM_BITS - 1), values)
        on_offer = (
            whole.has_data() | ~well_tried[whole.owners] | (self.arms["trials"][whole.arms] == 0)
        )
        return whole, self.active[whole.arms] & on_offer

    def shapes(self, block: Block) -> tuple[Floats, Floats]:
        lengths = np.bincount(block.owners, minlength=len(block.keys))
        with self.lock:
            return self._selector.shapes(block.keys, lengths, block.arms, self.now)


def _kept(block: Block, cells: Flags) -> Block:
    return block if cells.all() else block.only(cells)
