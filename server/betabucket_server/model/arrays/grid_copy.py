"""A copy of a grid that is made while it goes on changing, and the way back from one."""

from collections.abc import Iterable, Iterator

import numpy as np
from msgspec import Struct

from betabucket_server.model.arrays.grid import Grid, Layout, Piece
from betabucket_server.model.arrays.types import NO_INTS, PIECE, Ints, distinct

# Each step fills new memory, which can be several times slower than to write to what is in use.
_CELLS_PER_STEP = PIECE // 4


class SavedRows(Struct):
    rows: Ints
    piece: Piece


class GridCopy:
    """Copies a grid as it was at one moment, in pieces. A row about to change is copied first."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._keys = grid.index.keys[: grid.index.count].copy()
        self._uncopied = np.ones(len(self._keys), np.bool_)
        self._saved: list[SavedRows] = []
        grid.watchers.append(self._save)

    def _save(self, rows: Ints) -> None:
        rows = rows[rows < len(self._uncopied)]
        if len(rows := distinct(rows[self._uncopied[rows]])):
            self._uncopied[rows] = False
            piece = self._grid.copy_rows(rows)
            piece.keys = self._keys[rows]  # A row that was free may just have been given a key.
            self._saved.append(SavedRows(rows, piece))

    def steps(self) -> Iterator[list[SavedRows]]:
        """Yield the next piece, with any that were copied early. The grid may change in between."""
        row = 0
        while row < len(self._uncopied):
            rows = self._grid.next_rows(row)
            self._save(rows)
            row += len(rows)
            saved, self._saved = self._saved, []
            yield saved

    def close(self) -> None:
        self._grid.watchers.remove(self._save)


def restored(layout: Layout | int, saved: Iterable[SavedRows]) -> Grid:
    """Make the grid again, with the same row numbers."""
    saved = list(saved)
    rows = np.concatenate([NO_INTS, *(each.rows for each in saved)])
    return Grid(layout, (each.piece for each in saved), rows)
