"""Lets a call take back what it stored for a caller who turns out not to get the reply."""

from collections.abc import Callable
from contextvars import ContextVar

# Given the rows that were not delivered, or none for all of them. It raises nothing.
TakeBack = Callable[[list[int]], None]

# Whoever runs a call sets this to a list, and runs what is added to it if the reply is lost.
take_backs: ContextVar[list[TakeBack] | None] = ContextVar("take_backs", default=None)


def if_undelivered(take_back: TakeBack) -> None:
    if (waiting := take_backs.get()) is not None:
        waiting.append(take_back)
