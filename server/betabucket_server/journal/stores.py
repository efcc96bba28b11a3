"""Opens the store that a location names."""

import time
from collections.abc import Callable
from pathlib import Path

from betabucket_server.journal.contract import Store
from betabucket_server.journal.sqlite import SqliteStore


def open_store(
    location: str, *, clock: Callable[[], float] = time.time, accept_unsafe: bool = False
) -> Store:
    """Open a folder, or a Valkey URL. Valkey keeps its own time, and takes no `clock`."""
    if "://" not in location:
        return SqliteStore(Path(location).expanduser(), clock)

    from betabucket_server.journal.valkey import ValkeyStore

    return ValkeyStore(location, accept_unsafe=accept_unsafe)
