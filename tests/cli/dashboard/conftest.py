from contextlib import ExitStack

import pytest

from betabucket_cli.connection import Connection
from betabucket_cli.dashboard import schedule
from betabucket_cli.dashboard.running import dashboard
from betabucket_server.rpc.addresses import Address


@pytest.fixture
def start(monkeypatch):
    """Starts a dashboard that hardly rests, and returns its URL."""
    monkeypatch.setattr(schedule, "INTERVAL", 0.2)
    monkeypatch.setattr(schedule, "REST_PER_SECOND_SPENT", 1)
    with ExitStack() as running:

        def start(server, host_names=(), **options):
            connection = Connection(server.address, timeout=30, **options)
            return running.enter_context(dashboard(connection, Address.parse("0"), host_names))

        yield start
