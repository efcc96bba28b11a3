"""Opens the store that a location names."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from betabucket_server.journal.contract import Store
from betabucket_server.journal.sqlite.store import SqliteStore

# Also matches mistyped URLs, so that they are refused. Taken for a folder, one would give each
# replica a store of its own, with the password in the folder's name.
_MEANT_AS_URL = re.compile(
    r"://|^(?:valkey|redis)s?(?:\+sentinel)?:|:[^/]*@|^[^/]*:[0-9]+(?:/[0-9]*)?$", re.I
)


def name_of_store(location: str) -> str:
    """What to call it in a message. A URL is never quoted, since it may hold a password."""
    return "Valkey" if _MEANT_AS_URL.search(location) else str(_folder(location).absolute())


def _folder(location: str) -> Path:
    return Path(os.path.expanduser(location))


def open_store(
    location: str,
    *,
    clock: Callable[[], float] | None = None,
    accept_unsafe: bool = False,
    accept_failover_loss: bool = False,
) -> Store:
    """Open a folder, or a Valkey URL. Without a `clock`, time is the machine's or Valkey's."""
    if not _MEANT_AS_URL.search(location):
        return SqliteStore(_folder(location), clock or time.time)

    from betabucket_server.journal.valkey.store import ValkeyStore

    return ValkeyStore(
        location,
        clock=clock,
        accept_unsafe=accept_unsafe,
        accept_failover_loss=accept_failover_loss,
    )
