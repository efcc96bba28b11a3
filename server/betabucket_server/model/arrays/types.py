"""Names for the array types that the model uses, and how an array grows."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Float32s = NDArray[np.float32]
Ints = NDArray[np.int64]
Int32s = NDArray[np.int32]
Words = NDArray[np.uint64]
Codes = NDArray[np.uint32]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Records = NDArray[Any]  # of a structured dtype

NO_FLAGS: Flags = np.empty(0, np.bool_)
NO_FLOATS: Floats = np.empty(0)
NO_INTS: Ints = np.empty(0, np.int64)
NO_CODES: Codes = np.empty((0, 0), np.uint32)
NO_INT32S: Int32s = np.empty(0, np.int32)

Array = TypeVar("Array", bound=NDArray[Any])

PIECE = 65_536  # rows or cells: what can be copied or folded without holding anyone up
# Large arrays start a move to larger ones when they are this full, and copy so many rows for each
# that is added. So the move ends before they fill.
NEARLY_FULL, MOVED_PER_ADDED = 0.75, 6
Pause = Callable[[], None]  # lets other threads have their turn


def no_pause() -> None:
    pass


def steps(start: int, stop: int, pause: Pause) -> Iterator[slice]:
    """Cut a range of rows into pieces, with a pause before each."""
    for first in range(start, stop, PIECE):
        pause()
        yield slice(first, min(first + PIECE, stop))


def grown(array: Array, length: int, fill: Any = 0) -> Array:
    """Return `array`, or a longer copy of it, with room for `length` rows."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill != 0:
        larger[len(array) :] = fill
    return cast(Array, larger)


def distinct(numbers: Ints) -> Ints:
    """As `np.unique`, which from NumPy 2.3 on hashes, and is many times slower than a sort."""
    ordered = np.sort(numbers)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
