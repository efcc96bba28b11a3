"""Lets a writer get ahead with other work, while it would otherwise only wait for a flush."""

import threading
from collections.abc import Callable
from contextlib import suppress


class _Meanwhile(threading.local):
    """A store may or may not do a thread's `work`, so its owner must be ready to do it later.

    Other writers may be waiting too, so it must be brief, and take no lock.
    """

    work: Callable[[], object] | None = None

    def do(self) -> None:
        """A failure is not the write's. It will show when the owner does the work again."""
        work, self.work = self.work, None
        if work is not None:
            with suppress(Exception):
                work()


meanwhile = _Meanwhile()
