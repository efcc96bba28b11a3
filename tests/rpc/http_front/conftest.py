import pytest

from betabucket import Client
from tests.servers import LocalServer


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Shared by tests, which delete their bandits."""
    options = {"http": "0", "http_hosts": ["bandits.test"], "metrics": "0"}
    with LocalServer(tmp_path_factory.mktemp("data"), **options) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address, timeout=60) as connected:
        yield connected
        for name in connected.list_bandits():
            connected.delete_bandit(name)


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a", "b", "c"])
