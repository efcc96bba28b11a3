"""Opens the store that a location names."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from betabucket_server.journal.contract import Store
from betabucket_server.journal.sqlite.store import SqliteStore

# A mistyped URL too: taken for a folder, it would give each replica a store of its own, and put
# the password in that folder's name.
_MEANT_AS_URL = re.compile(r"://|^(?:valkey|redis)s?:|:[^/]*@|^[^/]*:[0-9]+(?:/[0-9]*)?$", re.I)


def open_store(
    location: str, *, clock: Callable[[], float] = time.time, accept_unsafe: bool = False
) -> Store:
    """Open a folder, or a Valkey URL. Valkey keeps its own time, and takes no `clock`."""
    if not _MEANT_AS_URL.search(location):
        return SqliteStore(Path(os.path.expanduser(location)), clock)

    from betabucket_server.journal.valkey.store import ValkeyStore

    return ValkeyStore(location, accept_unsafe=accept_unsafe)
