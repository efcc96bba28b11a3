"""Lets long work stop when the call that asked for it should not go on."""

from collections.abc import Callable
from contextvars import ContextVar

# Whoever runs a call sets this to a function that raises to stop it. It never waits.
call_check: ContextVar[Callable[[], None]] = ContextVar("call_check", default=lambda: None)


def checkpoint() -> None:
    """Call it between steps, where nothing is stored yet: the call may be run again from its start.

    It must not be reached from a fold, which one call's thread runs on behalf of many.
    """
    call_check.get()()
