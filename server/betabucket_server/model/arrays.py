"""Names for the array types that the model uses, and the compiler of its loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Int32s = NDArray[np.int32]
Words = NDArray[np.uint64]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Records = NDArray[Any]  # of a structured dtype

NO_FLOATS: Floats = np.empty(0)
NO_INTS: Ints = np.empty(0, np.int64)
NO_INT32S: Int32s = np.empty(0, np.int32)

Function = TypeVar("Function", bound=Callable[..., Any])
Array = TypeVar("Array", bound=NDArray[Any])


def _compile(function: Function, **options: Any) -> Function:
    options |= {"error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No cache folder is writable, as in a read-only container.
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile a short loop. It keeps the GIL, which costs less than winning it back."""
    return _compile(function)


def long_kernel(function: Function) -> Function:
    """Compile a loop that runs long enough for other threads to be let in meanwhile."""
    return _compile(function, nogil=True)


def inlined(function: Function) -> Function:
    """Compile a step of a loop. It may not allocate, and so is spared counting references."""
    return _compile(function, forceinline=True, _nrt=False)


def vector_kernel(function: Function) -> Function:
    """As `inlined`, for arithmetic that LLVM should vectorise, with multiplies and adds fused."""
    fastmath = {"contract", "nnan", "nsz"}
    return _compile(function, forceinline=True, _nrt=False, nogil=True, fastmath=fastmath)


def reducing_kernel(function: Function) -> Function:
    """Compile arithmetic whose sums and products may be reordered, and so vectorised."""
    return _compile(function, fastmath={"contract", "nnan", "nsz", "reassoc"})


def grown(array: Array, length: int, fill: Any = 0) -> Array:
    """Return `array`, or a longer copy of it, with room for `length` rows."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill != 0:
        larger[len(array) :] = fill
    return cast(Array, larger)
