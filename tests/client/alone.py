"""A pytest plugin that stands in for tests/conftest.py where only the client is installed.

The tests share one server, in another process and another environment.
"""

import subprocess

import pytest

from betabucket import Client
from tests.client.proxy import asked_of_the_proxy  # noqa: F401
from tests.clients import (  # noqa: F401
    client,
    client_kind,
    connect,
    pytest_generate_tests,
    shared_loop,
)


def pytest_addoption(parser):
    parser.addoption("--betabucket", help="the path of the command that runs the server")


class OutsideServer:
    def __init__(self, command, store):
        self._serve = [command, "serve", "--store", store, "--log-level", "error", "--seed", "1"]
        self.address = "127.0.0.1:0"
        self.start()

    def start(self):
        command = [*self._serve, "--listen", self.address]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address = self._process.stdout.readline().split()[-1]

    def stop(self):
        self._process.kill()
        self._process.communicate()

    def start_if_stopped(self):
        if self._process.poll() is not None:
            self.start()

    def __getattr__(self, name):
        pytest.skip(f"the test needs the `{name}` of a server in its own process")


@pytest.fixture(scope="session")
def outside_server(pytestconfig, tmp_path_factory):
    server = OutsideServer(pytestconfig.getoption("betabucket"), tmp_path_factory.mktemp("data"))
    yield server
    server.stop()


@pytest.fixture
def server(outside_server):
    yield outside_server
    outside_server.start_if_stopped()
    with Client(outside_server.address) as cleaner:
        for name in cleaner.list_bandits():
            cleaner.delete_bandit(name)
