"""The decorators that compile the model's loops with numba."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from betabucket_server.model.arrays.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    # Left unsaid, `fastmath` is taken from the first caller. Replicas would then fold differently.
    options.setdefault("fastmath", False)
    compiled = numba.njit(error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # No cache folder is writable, as in a read-only container.
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a short loop. It holds the GIL: releasing and retaking it would cost more."""
    return _compile(function)


def long_kernel(function: Function) -> Function:
    """Compile a long loop. It releases the GIL, so that other threads run meanwhile."""
    return _compile(function, nogil=True)


def inlined(function: Function) -> Function:
    """Compile a helper into its callers. It may not allocate, so it counts no references."""
    return _compile(function, forceinline=True, _nrt=False)


def vector_kernel(function: Function) -> Function:
    """As `inlined`, for arithmetic that LLVM should vectorise, with multiplies and adds fused."""
    fastmath = {"contract", "nnan", "nsz"}
    return _compile(function, forceinline=True, _nrt=False, nogil=True, fastmath=fastmath)


def reducing_kernel(function: Function) -> Function:
    """Compile arithmetic whose sums and products may be reordered, and so vectorised."""
    return _compile(function, fastmath={"contract", "nnan", "nsz", "reassoc"})


def when_compiling(notify: Callable[[], None]) -> Any:
    """A context within which `notify` is called before the first compilation, if there is one."""
    notify_once = cache(notify)

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            notify_once()

        def on_end(self, _: object) -> None:
            pass

    return event.install_listener("numba:compile", Listener())
