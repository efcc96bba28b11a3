import pytest

from betabucket import Hashed
from betabucket._operations import parts
from tests.client.relay import Relay


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a", "b", "c"])


@pytest.fixture
def windowed(client):
    """Every decision that is not withdrawn shows as pending."""
    return client.create_bandit("windowed", ["a", "b", "c"], attribution_window=60)


@pytest.fixture
def hashed(client):
    return client.create_bandit("hashed", ["a", "b"], Hashed(["size", "colour"], 1_000_000))


@pytest.fixture
def relay(server):
    with Relay(server.address) as relaying:
        yield relaying


@pytest.fixture
def relayed(relay, connect):
    with connect(relay.address, timeout=30) as connected:
        yield connected


@pytest.fixture
def parts_of_ten(monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 10)
