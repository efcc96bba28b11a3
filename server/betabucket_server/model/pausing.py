"""Lets a long fold give way to selects, without every function on the way taking a `pause`.

Only the fold changes a bandit, so a pause alters nothing that it does. But others read the bandit
meanwhile: call `give_way` only where its tables agree with one another.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_pause: ContextVar[Callable[[], None]] = ContextVar("pause", default=lambda: None)


def give_way() -> None:
    _pause.get()()


@contextmanager
def giving_way(pause: Callable[[], None]) -> Iterator[None]:
    """Within this, `give_way` calls `pause`."""
    token = _pause.set(pause)
    try:
        yield
    finally:
        _pause.reset(token)
