"""Moves a grid to larger arrays a step at a time, while it goes on changing in the old ones."""

from typing import TYPE_CHECKING

import numpy as np

from betabucket_server.model.arrays import extents
from betabucket_server.model.arrays.extents import CAPACITY, LENGTH, START
from betabucket_server.model.arrays.index import FREE, Index, slots_for
from betabucket_server.model.arrays.number_set import NumberSet
from betabucket_server.model.arrays.types import Ints, distinct

if TYPE_CHECKING:
    from betabucket_server.model.arrays.grid import Grid

_CLEARED = 2**20  # entries in a step


class GridMove:
    """It leaves behind the gaps of extents that moved or were dropped."""

    def __init__(self, grid: "Grid", new_rows: int, new_cells: int) -> None:
        """Make room for twice what the grid would then have, and for what it can yet take in."""
        self._grid, rows = grid, max(2 * (grid.index.count + new_rows), len(grid.extents))
        self._index = Index()
        keys = self._index.keys = np.empty(rows, np.int64)
        slots = self._index.slots = np.empty(slots_for(rows), np.int32)
        # The first touch of fresh memory is slow, so even clearing the index is done in steps.
        self._uncleared = [
            part
            for each in (keys, slots)
            for part in np.array_split(each, len(each) // _CLEARED + 1)
        ]
        self._extents = np.zeros((rows, 3), np.int64)
        self._headers = np.zeros(rows, grid.headers.dtype)
        held, spare = int(grid.extents[:, CAPACITY].sum()), len(grid.columns) - grid.used
        self._cells, self._used = grid.empty_cells(2 * (held + new_cells) + spare), 0
        self._uncopied = NumberSet(np.ones(grid.index.count, np.bool_))
        grid.watchers.append(self._copy_again)

    def _copy_again(self, rows: Ints) -> None:
        self._uncopied.add(distinct(rows))

    def forget_keys(self, rows: Ints) -> None:
        """A key that is dropped may come back in another row, before this one is copied again."""
        if not self._uncleared:
            self._index.remove(rows[self._index.keys[rows] >= 0])

    def step(self, cells: int) -> bool:
        """Copy about so many cells. If those were the last, hand the arrays over and say so."""
        if self._uncleared:
            self._uncleared.pop().fill(FREE)
            return False
        grid, rows = self._grid, self._uncopied.take(cells)
        count = np.searchsorted(np.cumsum(grid.extents[rows, LENGTH]), cells) + 1
        self._uncopied.add(rows[count:])
        self._copy(rows[:count])
        if self._uncopied:
            return False
        grid.watchers.remove(self._copy_again)
        grid.index.keys, grid.index.slots = self._index.keys, self._index.slots
        grid.extents, grid.headers, grid.used = self._extents, self._headers, self._used
        grid.columns, grid.values, grid.notes = self._cells
        return True

    def _copy(self, rows: Ints) -> None:
        grid, spans, copied = self._grid, self._grid.extents[rows], self._extents[rows]
        # A row that was copied before keeps its place, unless it has outgrown it.
        wanted = spans[:, CAPACITY] * (spans[:, CAPACITY] > copied[:, CAPACITY])
        starts = np.where(wanted, self._used + np.cumsum(wanted) - wanted, copied[:, START])
        extents.copy_extents(grid.extents, grid.cells, rows, self._cells, starts)
        spans[:, START], self._used = starts, self._used + int(wanted.sum())
        self._extents[rows], self._headers[rows] = spans, grid.headers[rows]
        self._index.put(rows, grid.index.keys[rows])
