"""Lets a fold fit in around calls, without every function on the way taking a `pause`.

Only the fold changes a bandit, so a pause alters nothing that it does. But others read the bandit
meanwhile: call `give_way` only where its tables agree with one another.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")
Work = Callable[[], object]


def at_once(work: Work) -> None:
    work()


class Pace(NamedTuple):
    pause: Callable[[], None] = lambda: None
    put_off: Callable[[Work], None] = at_once

    def run(self, fold: Callable[[], Result]) -> Result:
        token = _pace.set(self)
        try:
            return fold()
        finally:
            _pace.reset(token)


_UNHURRIED = Pace()
_pace = ContextVar("pace", default=_UNHURRIED)


def give_way() -> None:
    _pace.get().pause()


def put_off(rest: Work) -> None:
    """Do work that may wait for the reply: neither the answer nor the rest of the fold needs it."""
    _pace.get().put_off(rest)
