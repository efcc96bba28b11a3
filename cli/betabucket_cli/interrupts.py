"""Ctrl-C, SIGTERM and a closed terminal, for commands that have something to clean up."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

INTERRUPTED = 130
"""The exit status that shells expect after Ctrl-C."""


@contextmanager
def signals_to(handler: Callable[..., None] | signal.Handlers) -> Iterator[None]:
    """Handle all three in this way, for the length of a block."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Windows has no SIGHUP, and under nohup it is to stay ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    with ExitStack() as restoring:
        for number in numbers:
            restoring.callback(signal.signal, number, signal.signal(number, handler))
        yield


class Interrupts:
    """Counts the signals. Only the one numbered `raise_at` raises, so clean-up is not cut short."""

    def __init__(self, raise_at: int = 1) -> None:
        self.count = 0
        self._raise_at = raise_at

    def hold(self) -> None:
        """Raise no more: clean-up has begun."""
        self._raise_at = 0

    def __call__(self, *_: object) -> None:
        self.count += 1
        if self.count == self._raise_at:
            raise KeyboardInterrupt
