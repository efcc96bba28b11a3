import pytest

from tests.service.features.feeds import FEATURES


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a", "b"], FEATURES)
