"""Names for the array types that the model uses, and how an array grows."""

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

NO_FLOATS: Floats = np.empty(0)
NO_INTS: Ints = np.empty(0, np.int64)
NO_CODES: Codes = np.empty((0, 0), np.uint32)
NO_INT32S: Int32s = np.empty(0, np.int32)

Array = TypeVar("Array", bound=NDArray[Any])


def grown(array: Array, length: int, fill: Any = 0) -> Array:
    """Return `array`, or a longer copy of it, with room for `length` rows."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill != 0:
        larger[len(array) :] = fill
    return cast(Array, larger)
