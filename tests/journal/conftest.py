from contextlib import ExitStack
from itertools import count

import pytest

from betabucket_server.journal.stores import open_store
from tests.valkey_servers import (  # noqa: F401
    require_valkey,
    valkey_cluster,
    valkey_cluster_url,
    valkey_server,
    valkey_url,
)


@pytest.fixture
def opened():
    """Opens stores, and closes them when the test ends."""
    with ExitStack() as stores:

        def open_one(location, kind=open_store, **options):
            store = kind(str(location), **options)
            stores.callback(store.close)
            return store

        yield open_one


@pytest.fixture
def own_valkey(tmp_path):
    """Starts a server or a Cluster that the test is free to break."""
    require_valkey()
    with ExitStack() as servers:
        folders = (tmp_path / f"valkey-{number}" for number in count())
        yield lambda kind, **settings: servers.enter_context(kind(next(folders), **settings))
