"""Runs a function however the process ends, short of a kill or a crash.

`atexit` is not enough for workers. Those of Celery, RQ and multiprocessing leave by `os._exit`,
which has no hook, and leaving a `with Pool()` block ends its workers with SIGTERM.
"""

import functools
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import NoReturn


@functools.cache
def before_worker_ends(finish: Callable[[], None]) -> None:
    """`finish` must take a bounded time, and may be called more than once."""
    leave = os._exit

    def finish_and_leave(status: int) -> NoReturn:
        try:
            finish()
        finally:
            leave(status)

    def finish_and_terminate(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        try:
            finish()
        finally:
            signal.raise_signal(signal.SIGTERM)

    os._exit = finish_and_leave
    multiprocessing = sys.modules.get("multiprocessing")
    if (
        multiprocessing
        and multiprocessing.parent_process()
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    ):
        signal.signal(signal.SIGTERM, finish_and_terminate)
