"""A sparse table of numbers, addressed by (key, column), that takes memory only where it is set.

The cells of a key form one run, sorted by column, in arrays that all runs share. Reading a bucket
is therefore a straight pass over memory, and finding one cell is a binary search.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from msgspec import Struct

from betabucket_server.model.arrays import (
    NO_INTS,
    Flags,
    Floats,
    Int32s,
    Ints,
    grown,
    inlined,
    kernel,
)
from betabucket_server.model.index import Index

START, LENGTH, CAPACITY = range(3)
PIECE = 65_536  # cells: what can be copied or folded without holding anyone up


class Piece(Struct):
    """A copy of some rows, packed. A free row has the key -1 and no cells."""

    keys: Ints
    lengths: Ints
    columns: Int32s
    values: Floats  # [planes, cells]

    def cell_keys(self) -> Ints:
        return np.repeat(self.keys, self.lengths)


class Grid:
    def __init__(self, planes: int, pieces: Iterable[Piece] = ()) -> None:
        """Start empty, or from all the `pieces` of another grid, with the same row numbers."""
        empty = Piece(NO_INTS, NO_INTS, np.empty(0, np.int32), np.empty((planes, 0)))
        pieces = [empty, *pieces]
        lengths = np.concatenate([piece.lengths for piece in pieces])
        self.index = Index(np.concatenate([piece.keys for piece in pieces]))
        self.runs = np.column_stack([np.cumsum(lengths) - lengths, lengths, lengths])
        self.columns = np.concatenate([piece.columns for piece in pieces])
        self.values = np.concatenate([piece.values for piece in pieces], axis=1)
        self.size = self._used = len(self.columns)

    def find(self, keys: Ints, columns: Ints) -> Ints:
        """Return each cell's place in `values`, or -1. Places hold until the grid next changes."""
        return _locate(self.runs, self.columns, self.index.find(keys), columns)[0]

    def reserve(self, keys: Ints, columns: Ints) -> tuple[Ints, Ints]:
        """Return each cell's row and place, making at zero the cells that are new."""
        rows = self.index.add(keys)
        self.runs = grown(self.runs, self.index.count)
        places, missing = _locate(self.runs, self.columns, rows, columns)
        if not missing:
            return rows, places
        new = np.flatnonzero(places < 0)
        while len(new):
            done, added, self._used, wanted = _insert(
                self.runs, self.columns, self.values, self._used, rows[new], columns[new]
            )
            self.size += added
            new = new[done:]
            if len(new):
                self._repack(spare=wanted + len(new))
        return rows, _locate(self.runs, self.columns, rows, columns)[0]

    def _repack(self, spare: int) -> None:
        """Move to larger arrays, leaving behind the gaps of runs that moved or were dropped."""
        capacities = self.runs[:, CAPACITY]
        self._used = int(capacities.sum())
        starts = np.cumsum(capacities) - capacities
        self.columns, self.values = self._copy(
            np.arange(len(self.runs)), starts, 2 * (self._used + spare)
        )
        self.runs[:, START] = starts

    def _copy(self, rows: Ints, starts: Ints, room: int) -> tuple[Int32s, Floats]:
        columns, values = np.empty(room, np.int32), np.empty((len(self.values), room))
        _copy_runs(self.runs, self.columns, self.values, rows, starts, columns, values)
        return columns, values

    def copy_rows(self, rows: Ints) -> Piece:
        lengths = self.runs[rows, LENGTH]
        cells = self._copy(rows, np.cumsum(lengths) - lengths, int(lengths.sum()))
        return Piece(self.index.keys[rows], lengths, *cells)

    def piece(self, first_row: int, cells: int = PIECE) -> Piece:
        """Copy whole rows, from `first_row` on, until they have about so many cells."""
        lengths = self.runs[first_row : min(first_row + cells, self.index.count), LENGTH]
        count = min(int(np.searchsorted(np.cumsum(lengths), cells)) + 1, len(lengths))
        return self.copy_rows(np.arange(first_row, first_row + count))

    def pieces(self) -> Iterator[Piece]:
        """Copy every row in turn. The grid may change between one piece and the next."""
        row = 0
        while row < self.index.count:
            piece = self.piece(row)
            row += len(piece.keys)
            yield piece

    def rows_of(self, keys: Ints) -> Ints:
        """Return the rows of the keys that have one."""
        rows = self.index.find(keys)
        return rows[rows >= 0]

    def drop_rows(self, rows: Ints) -> None:
        self.size -= int(self.runs[rows, LENGTH].sum())
        self.runs[rows] = 0
        self.index.remove(rows)

    def drop_columns(self, columns: Ints) -> None:
        doomed = np.zeros(columns.max(initial=-1) + 1, np.bool_)
        doomed[columns] = True
        self.size -= _drop_columns(self.runs, self.columns, self.values, doomed)

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + self.runs.nbytes + self.columns.nbytes + self.values.nbytes


@inlined
def seek(columns: Int32s, start: int, stop: int, column: int) -> int:
    """Return the first place in a sorted run whose column is not below `column`."""
    if start + column < stop and columns[start + column] == column:
        return start + column  # A run that has every column needs no search.
    length = stop - start
    while length > 1:
        half = length >> 1
        start += half * (columns[start + half - 1] < column)
        length -= half
    return start + int(length == 1 and columns[start] < column)


@kernel
def _locate(runs: Ints, columns: Int32s, rows: Ints, wanted: Ints) -> tuple[Ints, bool]:
    places = np.empty(len(rows), np.int64)
    missing = False
    for i in range(len(rows)):
        places[i] = -1
        if rows[i] >= 0:
            start = runs[rows[i], START]
            stop = start + runs[rows[i], LENGTH]
            place = seek(columns, start, stop, wanted[i])
            if place < stop and columns[place] == wanted[i]:
                places[i] = place
        missing |= places[i] < 0
    return places, missing


@inlined
def _copy_cells(
    columns: Int32s, values: Floats, source: int, count: int, to: tuple[Int32s, Floats], target: int
) -> None:
    """Copy from the back, so that a run can be shifted up over itself."""
    for i in range(count - 1, -1, -1):
        to[0][np.uint64(target + i)] = columns[np.uint64(source + i)]
    for plane in range(len(values)):
        for i in range(count - 1, -1, -1):
            to[1][plane, np.uint64(target + i)] = values[plane, np.uint64(source + i)]


@kernel
def _insert(
    runs: Ints, columns: Int32s, values: Floats, used: int, rows: Ints, wanted: Ints
) -> tuple[int, int, int, int]:
    """Add cells until the arrays are full. Returns (done, added, used, room wanted)."""
    added = 0
    for i in range(len(rows)):
        row = rows[i]
        start, length = runs[row, START], runs[row, LENGTH]
        offset = seek(columns, start, start + length, wanted[i]) - start
        if offset < length and columns[start + offset] == wanted[i]:
            continue
        if length == runs[row, CAPACITY]:
            capacity = max(2 * length, 1)
            if used + capacity > len(columns):
                return i, added, used, capacity
            _copy_cells(columns, values, start, length, (columns, values), used)
            start, used = used, used + capacity
            runs[row, START], runs[row, CAPACITY] = start, capacity
        place = start + offset
        _copy_cells(columns, values, place, length - offset, (columns, values), place + 1)
        columns[place] = wanted[i]
        for plane in range(len(values)):
            values[plane, place] = 0
        runs[row, LENGTH] += 1
        added += 1
    return len(rows), added, used, 0


@kernel
def _copy_runs(
    runs: Ints,
    columns: Int32s,
    values: Floats,
    rows: Ints,
    starts: Ints,
    to_columns: Int32s,
    to_values: Floats,
) -> None:
    for i in range(len(rows)):
        start, length = runs[rows[i], START], runs[rows[i], LENGTH]
        _copy_cells(columns, values, start, length, (to_columns, to_values), starts[i])


@kernel
def _drop_columns(runs: Ints, columns: Int32s, values: Floats, doomed: Flags) -> int:
    dropped = 0
    for row in range(len(runs)):
        start = kept = runs[row, START]
        stop = start + runs[row, LENGTH]
        for place in range(start, stop):
            if columns[place] < len(doomed) and doomed[columns[place]]:
                continue
            if kept < place:
                columns[kept] = columns[place]
                for plane in range(len(values)):
                    values[plane, kept] = values[plane, place]
            kept += 1
        runs[row, LENGTH] = kept - start
        dropped += stop - kept
    return dropped
