"""A sparse table addressed by (key, column), whose cells each hold a number in every plane.

The cells of a key form one extent, sorted by column, in arrays that all keys share. Reading a
key is therefore a straight pass over memory, and finding one cell is a binary search.

A grid may also keep *notes* on each cell, in single precision, and a *header* for each row. They
start at zero, and are zero in a stored piece that lacks them.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from betabucket_server.model.arrays import extents
from betabucket_server.model.arrays.extents import CAPACITY, LENGTH, START, CellArrays
from betabucket_server.model.arrays.index import Index
from betabucket_server.model.arrays.types import (
    NO_INTS,
    Float32s,
    Floats,
    Int32s,
    Ints,
    Records,
    grown,
)

PIECE = 65_536  # cells: what can be copied or folded without holding anyone up


class Piece(Struct):
    """A copy of some rows, packed. A free row has the key -1 and no cells."""

    keys: Ints
    lengths: Ints
    columns: Int32s
    values: Floats  # [planes, cells]
    notes: Float32s = field(default_factory=lambda: np.empty((0, 0), np.float32))  # [cells, notes]
    headers: Records = field(default_factory=lambda: np.empty(0, np.uint8))

    def cell_keys(self) -> Ints:
        return np.repeat(self.keys, self.lengths)


class Layout(NamedTuple):
    planes: int
    notes: int = 0
    header: np.dtype[Any] = np.dtype(np.uint8)


class Grid:
    def __init__(
        self, layout: Layout | int, pieces: Iterable[Piece] = (), rows: Ints | None = None
    ) -> None:
        """Start from pieces, whose rows are numbered in turn or else as `rows` says."""
        planes, notes, header = layout if isinstance(layout, Layout) else Layout(layout)
        empty = Piece(NO_INTS, NO_INTS, np.empty(0, np.int32), np.empty((planes, 0)))
        pieces = [empty, *pieces]
        order = slice(None) if rows is None else np.argsort(rows)
        lengths = np.concatenate([piece.lengths for piece in pieces])
        self.index = Index(np.concatenate([piece.keys for piece in pieces])[order])
        self.extents = np.column_stack([np.cumsum(lengths) - lengths, lengths, lengths])[order]
        self.columns = np.concatenate([piece.columns for piece in pieces])
        self.values = np.concatenate([piece.values for piece in pieces], axis=1)
        self.notes: Float32s = np.concatenate(
            [_or_zeros(each.notes, (len(each.columns), notes), np.float32) for each in pieces]
        )
        self.headers: Records = np.concatenate(
            [_or_zeros(each.headers, (len(each.keys),), header) for each in pieces]
        )[order]
        self.size = self._used = len(self.columns)
        self.watchers: list[Callable[[Ints], None]] = []  # told of rows that are about to change

    @property
    def cells(self) -> CellArrays:
        return CellArrays(self.columns, self.values, self.notes)

    def find(self, keys: Ints, columns: Ints) -> Ints:
        """Return each cell's place in `values`, or -1. Places hold until the grid next changes."""
        return extents.locate(self.extents, self.columns, self.index.find(keys), columns)[0]

    def reserve(self, keys: Ints, columns: Ints) -> tuple[Ints, Ints]:
        """Return each cell's row and place, making at zero the cells that are new."""
        rows = self.index.add(keys)
        self.extents = grown(self.extents, self.index.count)
        self.headers = grown(self.headers, self.index.count)
        self._announce(rows)
        places, missing = extents.locate(self.extents, self.columns, rows, columns)
        if not missing:
            return rows, places
        new = np.flatnonzero(places < 0)
        while len(new):
            done, added, self._used, wanted = extents.insert(
                self.extents, self.cells, self._used, rows[new], columns[new]
            )
            self.size += added
            new = new[done:]
            if len(new):
                self._repack(spare=wanted + len(new))
        extents.relocate(self.extents, self.columns, rows, columns, places)
        return rows, places

    def _announce(self, rows: Ints) -> None:
        for watcher in self.watchers:
            watcher(rows)

    def _repack(self, spare: int) -> None:
        """Move to larger arrays, leaving behind the gaps of extents that moved or were dropped."""
        capacities = self.extents[:, CAPACITY]
        self._used = int(capacities.sum())
        starts = np.cumsum(capacities) - capacities
        rows, room = np.arange(len(self.extents)), 2 * (self._used + spare)
        self.columns, self.values, self.notes = self._copy(rows, starts, room)
        self.extents[:, START] = starts

    def _copy(self, rows: Ints, starts: Ints, room: int) -> CellArrays:
        columns, values = np.empty(room, np.int32), np.empty((len(self.values), room))
        copy = CellArrays(columns, values, np.empty((room, self.notes.shape[1]), np.float32))
        extents.copy_extents(self.extents, self.cells, rows, copy, starts)
        return copy

    def copy_rows(self, rows: Ints) -> Piece:
        lengths = self.extents[rows, LENGTH]
        cells = self._copy(rows, np.cumsum(lengths) - lengths, int(lengths.sum()))
        return Piece(self.index.keys[rows], lengths, *cells, self.headers[rows])

    def next_rows(self, first_row: int, cells: int = PIECE) -> Ints:
        """Return the rows, from `first_row` on, that have about so many cells between them."""
        lengths = self.extents[first_row : min(first_row + cells, self.index.count), LENGTH]
        count = min(int(np.searchsorted(np.cumsum(lengths), cells)) + 1, len(lengths))
        return np.arange(first_row, first_row + count)

    def row_batches(self, cells: int = PIECE) -> Iterator[Ints]:
        """Yield every row in turn. The grid may change between one batch and the next."""
        row = 0
        while row < self.index.count:
            rows = self.next_rows(row, cells)
            row += len(rows)
            yield rows

    def pieces(self, cells: int = PIECE) -> Iterator[Piece]:
        return map(self.copy_rows, self.row_batches(cells))

    def rows_of(self, keys: Ints) -> Ints:
        """Return the rows of the keys that have one."""
        rows = self.index.find(keys)
        return rows[rows >= 0]

    def drop_rows(self, rows: Ints) -> None:
        self._announce(rows)
        self.size -= int(self.extents[rows, LENGTH].sum())
        self.extents[rows] = self.headers[rows] = 0
        self.index.remove(rows)

    def drop_columns(self, columns: Ints) -> None:
        doomed = np.zeros(columns.max(initial=-1) + 1, np.bool_)
        doomed[columns] = True
        rows = extents.rows_with(self.extents, self.columns, doomed)
        self._announce(rows)
        self.size -= extents.drop_columns(self.extents, self.cells, rows, doomed)

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in (self.index, self.extents, self.headers, *self.cells))


def _or_zeros(stored: Records, shape: tuple[int, ...], dtype: Any) -> Records:
    return stored if stored.size else np.zeros(shape, dtype)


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
        if len(rows := np.unique(rows[self._uncopied[rows]])):
            self._uncopied[rows] = False
            piece = self._grid.copy_rows(rows)
            piece.keys = self._keys[rows]  # A row that was free may just have been given a key.
            self._saved.append(SavedRows(rows, piece))

    def finish(self, pause: Callable[[], None]) -> list[SavedRows]:
        row = 0
        while row < len(self._uncopied):
            pause()
            rows = self._grid.next_rows(row)
            self._save(rows)
            row += len(rows)
        return self._saved

    def close(self) -> None:
        self._grid.watchers.remove(self._save)


def restored(layout: Layout | int, saved: Iterable[SavedRows]) -> Grid:
    """Make the grid again, with the same row numbers."""
    saved = list(saved)
    rows = np.concatenate([NO_INTS, *(each.rows for each in saved)])
    return Grid(layout, (each.piece for each in saved), rows)
