"""Tells when numba finds nothing in its cache, and sets about compiling."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, cast

from numba.core import event


class _FirstStart(event.Listener):  # type: ignore[misc]
    def __init__(self, notify: Callable[[], None]) -> None:
        self._notify_once = cache(notify)

    def on_start(self, _: object) -> None:
        self._notify_once()

    def on_end(self, _: object) -> None:
        pass


def when_compiling(notify: Callable[[], None]) -> AbstractContextManager[Any]:
    """Within the block, call `notify` before the first compilation, if there is one."""
    listening = event.install_listener("numba:compile", _FirstStart(notify))
    return cast(AbstractContextManager[Any], listening)
