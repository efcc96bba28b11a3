"""The compiled loops of a `Grid`.

All rows keep their cells in the same two arrays, `columns` and `values[plane]`. A row's extent is
its stretch of them, sorted by column: `extents[row]` holds its START, LENGTH and CAPACITY.
"""

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Flags, Floats, Int32s, Ints

START, LENGTH, CAPACITY = range(3)


@inlined
def seek(columns: Int32s, start: int, stop: int, column: int) -> int:
    """Return the first place in a sorted extent whose column is not below `column`."""
    if start < stop:  # An extent with no gaps needs no search.
        guess = start + column - columns[start]
        if start <= guess < stop and columns[guess] == column:
            return int(guess)
    length = stop - start
    while length > 1:
        half = length >> 1
        start += half * (columns[start + half - 1] < column)
        length -= half
    return start + int(length == 1 and columns[start] < column)


@kernel
def locate(extents: Ints, columns: Int32s, rows: Ints, wanted: Ints) -> tuple[Ints, bool]:
    places = np.empty(len(rows), np.int64)
    missing = False
    for i in range(len(rows)):
        places[i] = -1
        if rows[i] >= 0:
            start = extents[rows[i], START]
            stop = start + extents[rows[i], LENGTH]
            place = seek(columns, start, stop, wanted[i])
            if place < stop and columns[place] == wanted[i]:
                places[i] = place
        missing |= places[i] < 0
    return places, missing


@kernel
def relocate(extents: Ints, columns: Int32s, rows: Ints, wanted: Ints, places: Ints) -> None:
    """Bring places up to date after cells were inserted. Most have not moved."""
    for i in range(len(rows)):
        start = extents[rows[i], START]
        stop = start + extents[rows[i], LENGTH]
        if not (start <= places[i] < stop and columns[places[i]] == wanted[i]):
            places[i] = seek(columns, start, stop, wanted[i])


@inlined
def _copy_cells(
    columns: Int32s,
    values: Floats,
    source: int,
    count: int,
    to_columns: Int32s,
    to_values: Floats,
    target: int,
) -> None:
    """Copy from the back, so that an extent can be shifted up over itself."""
    for i in range(count - 1, -1, -1):
        to_columns[np.uint64(target + i)] = columns[np.uint64(source + i)]
    for plane in range(len(values)):
        for i in range(count - 1, -1, -1):
            to_values[plane, np.uint64(target + i)] = values[plane, np.uint64(source + i)]


@kernel
def insert(
    extents: Ints, columns: Int32s, values: Floats, used: int, rows: Ints, wanted: Ints
) -> tuple[int, int, int, int]:
    """Add cells until the arrays are full. Returns (done, added, used, room wanted)."""
    added = 0
    for i in range(len(rows)):
        row = rows[i]
        start, length = extents[row, START], extents[row, LENGTH]
        offset = seek(columns, start, start + length, wanted[i]) - start
        if offset < length and columns[start + offset] == wanted[i]:
            continue
        if length == extents[row, CAPACITY]:
            capacity = max(2 * length, 1)
            if used + capacity > len(columns):
                return i, added, used, capacity
            _copy_cells(columns, values, start, length, columns, values, used)
            start, used = used, used + capacity
            extents[row, START], extents[row, CAPACITY] = start, capacity
        place = start + offset
        _copy_cells(columns, values, place, length - offset, columns, values, place + 1)
        columns[place] = wanted[i]
        for plane in range(len(values)):
            values[plane, place] = 0
        extents[row, LENGTH] += 1
        added += 1
    return len(rows), added, used, 0


@kernel
def copy_extents(
    extents: Ints,
    columns: Int32s,
    values: Floats,
    rows: Ints,
    starts: Ints,
    to_columns: Int32s,
    to_values: Floats,
) -> None:
    for i in range(len(rows)):
        start, length = extents[rows[i], START], extents[rows[i], LENGTH]
        _copy_cells(columns, values, start, length, to_columns, to_values, starts[i])


@kernel
def rows_with(extents: Ints, columns: Int32s, marked: Flags) -> Ints:
    """Return the rows that have a marked column."""
    lowest = int(marked.argmax()) if len(marked) else 0
    rows, count = np.empty(len(extents), np.int64), 0
    for row in range(len(extents)):
        stop = extents[row, START] + extents[row, LENGTH]
        place = seek(columns, extents[row, START], stop, lowest)
        while place < stop and columns[place] < len(marked) and not marked[columns[place]]:
            place += 1
        rows[count] = row
        count += place < stop and columns[place] < len(marked)
    return rows[:count]


@kernel
def drop_columns(extents: Ints, columns: Int32s, values: Floats, rows: Ints, doomed: Flags) -> int:
    dropped = 0
    for row in rows:
        start = kept = extents[row, START]
        stop = start + extents[row, LENGTH]
        for place in range(start, stop):
            if columns[place] < len(doomed) and doomed[columns[place]]:
                continue
            if kept < place:
                columns[kept] = columns[place]
                for plane in range(len(values)):
                    values[plane, kept] = values[plane, place]
            kept += 1
        extents[row, LENGTH] = kept - start
        dropped += stop - kept
    return dropped
