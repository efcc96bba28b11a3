"""A process that is nothing but a server: its signals, and the interpreter's tuning.

It imports nothing slow at the top, so that signals are obeyed from the first moment.
"""

import gc
import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from betabucket_server.rpc.server import Server

log = logging.getLogger("betabucket_server")

# With the usual 5 ms, a select would wait that long for any busy thread to give up the interpreter.
_SWITCH_INTERVAL = 0.0005
# Python 3.13's. The earlier 700 new objects are fewer than a batch of merged calls holds at once.
_COLLECTION_THRESHOLD = 2000


def _on_signals(action: Callable[[], object]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: action())


def _wait_until(condition: Callable[[], object]) -> None:
    """In naps: a signal that lands on another thread, or just before a wait, does not end it."""
    while not condition():
        time.sleep(0.05)


def exit_at_once_on_signals() -> None:
    """A server that is starting has promised nothing, and its store survives any sudden end."""
    _on_signals(lambda: os._exit(0))


def collect_seldom_until_prepared() -> None:
    """Importing and compiling make many objects, and little garbage."""
    gc.set_threshold(100_000)


def prepare_process() -> None:
    from betabucket_server.model.arrays.compiler import when_compiling
    from betabucket_server.rpc.warmup import warm_up

    notice = "compiling for this machine, which is slow, and is cached where a folder is writable"
    with when_compiling(lambda: log.warning(notice)):
        warm_up()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it gives
    # a large batch's arrays back to the kernel, and every call pays to have them mapped again.
    bytes(8 * 2**20)
    # Spare later collections the compiler's objects. Not the bandits: those may yet be deleted.
    gc.collect()
    gc.freeze()
    gc.set_threshold(_COLLECTION_THRESHOLD)


def run(start: Callable[[], "Server"], drain_delay: float) -> None:
    # Only the main thread handles signals, so it stays out of the long calls into LLVM and SQLite.
    with ThreadPoolExecutor(1) as starter:
        starting = starter.submit(start)
        _wait_until(starting.done)
    with starting.result() as server:
        signals: list[None] = []  # A handler must take no lock, as setting an Event would.
        _on_signals(lambda: signals.append(None))
        facts = {"address": server.address, "bandits": len(server.registry.loaded())}
        metrics = {"metrics": str(server.metrics_address)} if server.metrics_address else {}
        http = {"http": server.http.url} if server.http else {}
        log.info("serving", extra=facts | http | metrics)
        also = f" and {server.http.url}" if server.http else ""
        print(f"listening on {server.address}{also}", flush=True)
        _wait_until(lambda: signals)
        server.health.ready = False
        log.info("draining")
        time.sleep(drain_delay)
    log.info("stopped")
