"""The compiled loops of a `Grid`.

All rows keep their cells in the same arrays. A row's extent is its stretch of them, sorted by
column: `extents[row]` holds its START, LENGTH and CAPACITY.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Flags, Float32s, Floats, Int32s, Ints

START, LENGTH, CAPACITY = range(3)


class CellArrays(NamedTuple):
    columns: Int32s
    values: Floats  # [planes, cells]
    notes: Float32s  # [cells, notes]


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
    """As `seek` for each row, but -1 for a cell that is missing. Also says whether any is.

    The searches take their steps side by side, with no branch, so their waits for memory overlap.
    """
    places, lengths, unfinished = np.zeros((3, len(rows)), np.int64)
    for i in range(len(rows)):
        if rows[i] >= 0:
            places[i], lengths[i] = extents[rows[i], START], extents[rows[i], LENGTH]
    left = 0
    for i in range(len(rows)):
        if lengths[i]:
            guess = places[i] + min(max(wanted[i] - columns[places[i]], 0), lengths[i] - 1)
            is_right = columns[guess] == wanted[i]
            # Any gap brings a cell forward, so it cannot be after the guess.
            lengths[i] = 1 + (guess - places[i]) * (not is_right)
            places[i] += (guess - places[i]) * is_right
            unfinished[left] = i
            left += lengths[i] > 1
    while left:
        searching, left = unfinished[:left], 0
        for i in searching:
            half = lengths[i] >> 1
            places[i] += half * (columns[places[i] + half - 1] < wanted[i])
            lengths[i] -= half
            unfinished[left] = i
            left += lengths[i] > 1
    missing = False
    for i in range(len(rows)):
        is_found = lengths[i] > 0 and columns[places[i]] == wanted[i]
        places[i] = places[i] if is_found else -1
        missing |= not is_found
    return places, missing


@kernel
def relocate(extents: Ints, columns: Int32s, rows: Ints, wanted: Ints, places: Ints) -> None:
    """Bring places up to date after cells were inserted. Most have not moved."""
    for i in range(len(rows)):
        start = extents[rows[i], START]
        stop = start + extents[rows[i], LENGTH]
        if not (start <= places[i] < stop and columns[places[i]] == wanted[i]):
            places[i] = seek(columns, start, stop, wanted[i])


@kernel
def room_wanted(extents: Ints, rows: Ints) -> tuple[int, int]:
    """Return the most rows and places that a new cell in each row can take. A new row is -1.

    It tries the lengths out, and leaves them as they were.
    """
    old = rows[rows >= 0]
    new_rows = cells = len(rows) - len(old)
    for row in old:
        extents[row, LENGTH] += 1
        if extents[row, LENGTH] > extents[row, CAPACITY]:
            is_first_over = extents[row, LENGTH] == extents[row, CAPACITY] + 1
            cells += extents[row, LENGTH] if is_first_over else 1
    for row in old:
        extents[row, LENGTH] -= 1
    # A full extent moves and doubles, so on its way to n cells it uses under 4n places.
    return new_rows, 4 * cells


@inlined
def _copy_cells(cells: CellArrays, source: int, count: int, to: CellArrays, target: int) -> None:
    """Copy from the back, so that an extent can be shifted up over itself."""
    for i in range(count - 1, -1, -1):
        to.columns[np.uint64(target + i)] = cells.columns[np.uint64(source + i)]
    notes, to_notes, width = cells.notes.flat, to.notes.flat, cells.notes.shape[1]
    for i in range(count * width - 1, -1, -1):
        to_notes[np.uint64(target * width + i)] = notes[np.uint64(source * width + i)]
    for plane in range(len(cells.values)):
        for i in range(count - 1, -1, -1):
            to.values[plane, np.uint64(target + i)] = cells.values[plane, np.uint64(source + i)]


@kernel
def insert(
    extents: Ints, cells: CellArrays, used: int, rows: Ints, wanted: Ints
) -> tuple[int, int, int, int]:
    """Add cells until the arrays are full. Returns (done, added, used, room wanted)."""
    columns, added = cells.columns, 0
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
            _copy_cells(cells, start, length, cells, used)
            start, used = used, used + capacity
            extents[row, START], extents[row, CAPACITY] = start, capacity
        place = start + offset
        _copy_cells(cells, place, length - offset, cells, place + 1)
        columns[place] = wanted[i]
        for plane in range(len(cells.values)):
            cells.values[plane, place] = 0
        for note in range(cells.notes.shape[1]):
            cells.notes[place, note] = 0
        extents[row, LENGTH] += 1
        added += 1
    return len(rows), added, used, 0


@kernel
def copy_extents(
    extents: Ints, cells: CellArrays, rows: Ints, to: CellArrays, starts: Ints
) -> None:
    for i in range(len(rows)):
        _copy_cells(cells, extents[rows[i], START], extents[rows[i], LENGTH], to, starts[i])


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
def drop_columns(extents: Ints, cells: CellArrays, rows: Ints, doomed: Flags) -> int:
    columns, dropped = cells.columns, 0
    for row in rows:
        start = kept = extents[row, START]
        stop = start + extents[row, LENGTH]
        for place in range(start, stop):
            if columns[place] < len(doomed) and doomed[columns[place]]:
                continue
            if kept < place:
                _copy_cells(cells, place, 1, cells, kept)
            kept += 1
        extents[row, LENGTH] = kept - start
        dropped += stop - kept
    return dropped
