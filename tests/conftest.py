import os
from pathlib import Path

import pytest

from betabucket_server.journal.sqlite import disk
from betabucket_server.journal.valkey import node, primary
from tests.client.proxy import asked_of_the_proxy  # noqa: F401
from tests.clients import (  # noqa: F401
    client,
    client_kind,
    connect,
    pytest_generate_tests,
    shared_loop,
)
from tests.replicas import breakable_valkey, cleanup, replica  # noqa: F401
from tests.servers import LocalServer
from tests.valkey_servers import (  # noqa: F401
    valkey_cluster,
    valkey_cluster_url,
    valkey_server,
    valkey_url,
)

PUBLIC_DATA = Path(__file__).parents[2] / "shared" / "data"

# For the bare channels, browsers and web clients of the tests themselves.
os.environ["no_proxy"] = ",".join(filter(None, [os.getenv("no_proxy"), "127.0.0.1,localhost"]))


@pytest.fixture(autouse=True)
def patient_stores(request):
    """On a busy machine, a store that is slow must not be taken for one that hangs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(disk, "STALLED_AFTER", 60)
        if not request.node.get_closest_marker("valkey_hangs"):
            patch.setattr(primary, "_WAIT_MILLISECONDS", 8000)
            for timeout in ("socket_timeout", "socket_connect_timeout"):
                patch.setitem(node.CONNECTION_SETTINGS, timeout, 10)
        yield


@pytest.fixture
def server(tmp_path):
    with LocalServer(tmp_path / "data") as running:
        yield running


@pytest.fixture
def public_data():
    if not PUBLIC_DATA.is_dir():
        pytest.skip(f"the public data sets are not in {PUBLIC_DATA}")
    return PUBLIC_DATA
