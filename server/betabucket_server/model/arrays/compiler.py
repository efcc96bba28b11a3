"""The decorators that compile the model's loops with numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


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
