"""One name for several servers, of which one hangs, or all are slow."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from betabucket._transport import channels


class Freezable:
    """Carries a server's bytes until frozen. Then, like a stopped process, it only accepts."""

    def __init__(self, upstream):
        host, port = upstream.split(":")
        self._upstream, self._listener = (host, int(port)), socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.frozen, self.sockets, self.carried = False, [], b""
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(self._upstream)
                self.sockets += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(2**16)) and not self.frozen:
                self.carried += data
                sink.sendall(data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self.sockets):
            with each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def renewed(monkeypatch):
    """Is set once a route has moved to a new channel."""
    event, renew = threading.Event(), channels.Channels.renew

    def noting(self, route, spare, outcome):
        left_over, seconds = renew(self, route, spare, outcome)
        if left_over is not spare:
            event.set()
        return left_over, seconds

    monkeypatch.setattr(channels.Channels, "renew", noting)
    monkeypatch.setitem(channels._OPTIONS, "grpc.keepalive_time_ms", 600_000)  # Pings are no help.
    return event


def test_a_hung_replica_leaves_the_rotation_when_a_call_times_out(server, connect, feed, renewed):
    with (
        Freezable(server.address) as replica,
        connect(f"ipv4:{replica.address},{server.address}", timeout=30) as client,
    ):
        bandit = client.bandit("feed")
        while b"in-rotation" not in replica.carried:
            bandit.select("in-rotation")
        replica.frozen = True
        for _ in range(200):
            if bandit.select(fallback="a", timeout=0.2).fell_back and renewed.wait(2):
                break
        assert renewed.is_set()
        assert all(bandit.select().arm for _ in range(10))


def test_a_false_alarm_disturbs_no_call_under_way(relay, connect, feed, renewed, monkeypatch):
    monkeypatch.setattr(channels, "_RENEWAL_INTERVAL", 30)  # which is also the probe's timeout
    with connect(f"ipv4:{relay.address}", timeout=30) as client, ThreadPoolExecutor(2) as threads:
        bandit, hold = client.bandit("feed"), relay.hold("SelectBatch")
        under_way = threads.submit(bandit.select_batch, [None])
        assert hold.reached.wait(30)
        slow = relay.hold("Select")
        while not slow.reached.is_set():
            threads.submit(bandit.select, fallback="a", timeout=0.2).result()
        assert renewed.wait(30)
        hold.release.set()
        assert len(under_way.result()) == len(relay.requests["SelectBatch"]) == 1
