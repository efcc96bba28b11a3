"""A real server in the test's own process, on a clock that the test moves."""

from betabucket_server.journal.stores import open_store
from betabucket_server.rpc.server import Server

START = 1_800_000_000.0


class Clock:
    def __init__(self):
        self.time = START

    def __call__(self):
        return self.time


def state_of(live):
    """For a look at what no call shows."""
    with live.state as (bandit, _):
        return bandit


class LocalServer:
    """Seeded, and restartable on the same store and port."""

    def __init__(self, store, **options):
        self.store, self.clock, self.address = str(store), Clock(), "127.0.0.1:0"
        self.options = {"seed": 1} | options
        self.running = None
        self.start()

    def start(self):
        store = open_store(self.store, clock=self.clock)
        # Stopping waits out this call, which would be the larger part of most tests.
        changes = store.changes
        store.changes = lambda timeout: changes(min(timeout, 0.01))
        self.running = Server(store, self.address, **self.options)
        self.address = self.running.address
        if self.running.http:
            self.url, self.options["http"] = self.running.http.url, str(self.running.http.address)

    def stop(self):
        if self.running is not None:
            self.running.stop(grace=0)
            self.running = None

    def restart(self, after=0):
        """Stop, let `after` seconds pass, and start again."""
        self.stop()
        self.clock.time += after
        self.start()

    def advance(self, seconds):
        """Move the clock, and finish all the work that falls due."""
        self.clock.time += seconds
        self.running.upkeep.settle()

    def live(self, name):
        return self.running.registry.get(name)

    def state(self, name):
        return state_of(self.live(name))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
