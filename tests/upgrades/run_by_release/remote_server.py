"""A pytest plugin that points the release's own client tests at a server in another process.

It fails the run unless they, between them, call every method that the client has.
"""

import functools
import inspect
from xmlrpc.client import ServerProxy

import pytest

import betabucket
from betabucket import Bandit, Client

uncalled = set()


class RemoteServer:
    """As the release's `LocalServer`, which is also its own `clock` here."""

    def __init__(self, control):
        self._control, self.clock = control, self
        self.address = control.fresh()

    def __getattr__(self, method):
        return getattr(self._control, method)

    @property
    def time(self):
        return self._control.time()

    @time.setter
    def time(self, value):
        self._control.set_time(value)

    def restart(self, after=0):
        self._control.restart(after)


def pytest_addoption(parser):
    parser.addoption("--control", help="the URL at which the server is started and stopped")


def pytest_configure():
    # Its tests compare what a server shows with the defaults, of which this one has changed.
    betabucket.Settings = functools.partial(betabucket.Settings, update_horizon=3 * 86_400)
    for kind in (Client, Bandit):
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            if not name.startswith("_"):
                uncalled.add(name)
                setattr(kind, name, _noting_calls(name, method))


def _noting_calls(name, method):
    @functools.wraps(method)
    def call(*arguments, **options):
        uncalled.discard(name)
        return method(*arguments, **options)

    return call


def pytest_sessionfinish(session):
    if uncalled:
        print(f"\nnever called: {sorted(uncalled)}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def server(pytestconfig):
    with ServerProxy(pytestconfig.getoption("control"), allow_none=True) as control:
        yield RemoteServer(control)


@pytest.fixture
def client(server):
    with Client(server.address, timeout=30) as connected:
        yield connected
