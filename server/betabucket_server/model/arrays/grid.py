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
from betabucket_server.model.arrays.extents import LENGTH, CellArrays
from betabucket_server.model.arrays.grid_move import GridMove
from betabucket_server.model.arrays.index import Index
from betabucket_server.model.arrays.types import (
    MOVED_PER_ADDED,
    NEARLY_FULL,
    NO_INTS,
    PIECE,
    Float32s,
    Floats,
    Int32s,
    Ints,
    Pause,
    Records,
    distinct,
    grown,
    no_pause,
)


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
        self.size = self.used = len(self.columns)
        self.watchers: list[Callable[[Ints], None]] = []  # told of rows that are about to change
        self._move: GridMove | None = None
        if self._is_large:  # It is full, and its first new cell would have to wait for a move.
            self._move_now(0)

    @property
    def _is_large(self) -> bool:
        return max(self.size, self.index.count) > PIECE

    @property
    def cells(self) -> CellArrays:
        return CellArrays(self.columns, self.values, self.notes)

    def find(self, keys: Ints, columns: Ints) -> Ints:
        """Return each cell's place in `values`, or -1. Places hold until the grid next changes."""
        return extents.locate(self.extents, self.columns, self.index.find(keys), columns)[0]

    def reserve(self, keys: Ints, columns: Ints, pause: Pause = no_pause) -> tuple[Ints, Ints]:
        """Return each cell's row and place, making at zero the cells that are new.

        Any `pause` comes before the first change, so the grid can be read in it.
        """
        rows = self.index.find(keys)
        places, missing = extents.locate(self.extents, self.columns, rows, columns)
        if (self._move or (missing and self._is_large)) and self._make_room(rows, places, pause):
            places, _ = extents.locate(self.extents, self.columns, rows, columns)
        if not missing:
            self._announce(rows)
            return rows, places
        if rows.min() < 0:
            rows = self.index.add(keys)
        self.extents = grown(self.extents, self.index.count)
        self.headers = grown(self.headers, self.index.count)
        self._announce(rows)
        new = np.flatnonzero(places < 0)
        while len(new):
            done, added, self.used, wanted = extents.insert(
                self.extents, self.cells, self.used, rows[new], columns[new]
            )
            self.size += added
            new = new[done:]
            if len(new):
                self._move_now(wanted + len(new))
        extents.relocate(self.extents, self.columns, rows, columns, places)
        return rows, places

    def _announce(self, rows: Ints) -> None:
        for watcher in self.watchers:
            watcher(rows)

    def _make_room(self, rows: Ints, places: Ints, pause: Pause) -> bool:
        """See that the cells without a place will fit, and say whether the others may have moved.

        A move starts early, and each call does a part of it, so that as a rule none does it all.
        """
        new_rows, new_cells = extents.room_wanted(self.extents, rows[places < 0])
        if not self._move and self._fullness(new_rows, new_cells) <= NEARLY_FULL:
            return False
        # The call's rows will have to be copied again, so it must copy more for the move to end.
        changing = int(self.extents[distinct(rows[rows >= 0]), LENGTH].sum())
        effort = MOVED_PER_ADDED * len(rows) + 2 * changing
        step = min(max(effort, PIECE // 16), PIECE // 2)  # so that a small call is not held up
        while (fullness := self._fullness(new_rows, new_cells)) > NEARLY_FULL or self._move:
            self._move = self._move or GridMove(self, new_rows, new_cells)
            if self._move.step(step):
                self._move = None
            pause()
            if (effort := effort - step) <= 0 and fullness <= 1:
                break
        return True

    def _fullness(self, new_rows: int, new_cells: int) -> float:
        rows = (self.index.count + new_rows) / len(self.extents)
        return max(rows, (self.used + new_cells) / max(len(self.columns), 1))

    def _move_now(self, new_cells: int) -> None:
        move = GridMove(self, 0, new_cells)
        while not move.step(PIECE):
            pass

    def empty_cells(self, room: int) -> CellArrays:
        columns, values = np.empty(room, np.int32), np.empty((len(self.values), room))
        return CellArrays(columns, values, np.empty((room, self.notes.shape[1]), np.float32))

    def copy_rows(self, rows: Ints) -> Piece:
        lengths = self.extents[rows, LENGTH]
        cells = self.empty_cells(int(lengths.sum()))
        extents.copy_extents(self.extents, self.cells, rows, cells, np.cumsum(lengths) - lengths)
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
        if self._move:
            self._move.forget_keys(rows)

    def drop_columns(self, columns: Ints, pause: Pause = no_pause) -> None:
        doomed = np.zeros(columns.max(initial=-1) + 1, np.bool_)
        doomed[columns] = True
        for batch in self.row_batches():
            pause()
            rows = batch[extents.rows_with(self.extents[batch], self.columns, doomed)]
            self._announce(rows)
            self.size -= extents.drop_columns(self.extents, self.cells, rows, doomed)

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in (self.index, self.extents, self.headers, *self.cells))


def _or_zeros(stored: Records, shape: tuple[int, ...], dtype: Any) -> Records:
    return stored if stored.size else np.zeros(shape, dtype)
