"""Real servers that share a Valkey, in the test's own process, each with a client of its own."""

import time
from contextlib import ExitStack
from itertools import count

import pytest

from betabucket import Client, UnavailableError
from betabucket_server.journal.valkey.store import ValkeyStore
from betabucket_server.rpc.server import Server
from tests.servers import state_of
from tests.valkey_servers import ValkeyServer, require_valkey, wait_until


class Replica:
    """It never surveys the journals unless told to, so what reaches it came by notice."""

    def __init__(self, url, slack=2, survey_interval=3600, accept_failover_loss=False, **options):
        self.store = ValkeyStore(
            url,
            slack=slack,
            survey_interval=survey_interval,
            accept_failover_loss=accept_failover_loss,
        )
        self.deaf = False
        self._changes, self.store.changes = self.store.changes, self._changes_unless_deaf
        self.server = Server(self.store, **options)
        self.address = self.server.address
        self.client = Client(self.address, timeout=30)

    def _changes_unless_deaf(self, timeout):
        changed = self._changes(timeout)
        if self.deaf:
            time.sleep(0.01)
            return set()
        return changed

    def live(self, name="feed"):
        return self.server.registry.get(name)

    def state(self, name="feed"):
        return state_of(self.live(name))

    def stop(self):
        self.client.close()
        self.server.stop(grace=0)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def replica(cleanup):
    seeds = count(1)

    def start(url, **options):
        started = Replica(url, **{"seed": next(seeds)} | options)
        cleanup.callback(started.stop)
        return started

    return start


@pytest.fixture
def breakable_valkey(tmp_path, cleanup):
    """One that the test is free to break."""
    require_valkey()
    return cleanup.enter_context(ValkeyServer(tmp_path / "valkey"))


def eventually(condition):
    return wait_until(condition, tolerating=UnavailableError)


def totals(bandit):
    rows = bandit.posteriors()
    return rows.trials.sum(), rows.successes.sum()
