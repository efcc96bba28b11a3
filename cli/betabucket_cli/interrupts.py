"""Ctrl-C, SIGTERM and a closed terminal, for commands that have something to clean up."""

import signal
from typing import Self

INTERRUPTED = 130
"""The exit status that shells expect after Ctrl-C."""

_HANG_UP = [signal.SIGHUP] if hasattr(signal, "SIGHUP") else []  # Windows has none
SIGNALS = (signal.SIGINT, signal.SIGTERM, *_HANG_UP)


class Interrupts:
    """Counts the signals. Only the one numbered `raise_at` raises, so clean-up is not cut short."""

    def __init__(self, raise_at: int = 1) -> None:
        self.count = 0
        self._raise_at = raise_at

    def hold(self) -> None:
        """Raise no more: clean-up has begun."""
        self._raise_at = 0

    def _note(self, *_: object) -> None:
        self.count += 1
        if self.count == self._raise_at:
            raise KeyboardInterrupt

    def __enter__(self) -> Self:
        under_nohup = [number for number in _HANG_UP if signal.getsignal(number) == signal.SIG_IGN]
        heeded = [number for number in SIGNALS if number not in under_nohup]
        self._before = {number: signal.signal(number, self._note) for number in heeded}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
