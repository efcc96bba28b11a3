"""The fixtures that connect a test to its server, through one client and then the other."""

import pytest

from betabucket import Client, aio
from tests.client.awaited import Awaited, loop_in_a_thread

# Elsewhere a client only sets the scene, for a test of a command or of the server's running.
_ON_BOTH_CLIENTS = {"analysis", "client", "service"}


def pytest_generate_tests(metafunc):
    test = metafunc.definition
    folder = test.path.relative_to(metafunc.config.rootpath / "tests").parts[0]
    on_both = folder in _ON_BOTH_CLIENTS and not test.get_closest_marker("one_client")
    if on_both and "client_kind" in metafunc.fixturenames:
        metafunc.parametrize("client_kind", ["blocking", "asyncio"])


@pytest.fixture
def client_kind():
    return "blocking"


@pytest.fixture(scope="session")
def shared_loop():
    with loop_in_a_thread() as loop:
        yield loop


@pytest.fixture
def connect(client_kind, request):
    """Takes the arguments of `Client`."""
    if client_kind == "blocking":
        return Client
    loop = request.getfixturevalue("shared_loop")
    return lambda *args, **options: Awaited(aio.Client(*args, **options), loop)


@pytest.fixture
def client(server, connect):
    with connect(server.address, timeout=30) as connected:
        yield connected
