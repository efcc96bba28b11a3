"""Finds the journals that other servers changed, from their notices and by polling."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from betabucket_server.journal.contract import StoreUnavailable
from betabucket_server.journal.valkey.node import TIMEOUT_SECONDS, Node
from betabucket_server.journal.valkey.peers import Peers

# Bounds one call of `receive`, which a steady flow of writes would otherwise never let return.
_MAX_NOTICES = 1000
# How long a wait goes on after `close`, and the pause before a failure is reported.
_TICK_SECONDS = 0.1

# For each journal, a value that is different after any write or failover.
Survey = Callable[[], dict[str, object]]


class Subscription:
    """Hears of the writes to all journals, until its first error. Any node of a Cluster will do."""

    def __init__(self, node: Node, channels: Sequence[str]) -> None:
        self._node = node
        self._connection = node.own_connection()
        self._reconnections = node.reconnections
        self._answered = True
        with self._closing_on_error():
            self._connection.send_command("SUBSCRIBE", *channels)
            for _ in channels:
                self._connection.read_response()

    def receive(self, timeout: float) -> set[tuple[str, str]]:
        """Wait for notices, and return the writer and the journal of each."""
        notices = set()
        with self._closing_on_error():
            if self._reconnections != self._node.reconnections:
                raise ConnectionError("the primary may have changed")
            for _ in range(_MAX_NOTICES):
                if not self._connection.can_read(timeout):
                    break
                timeout, self._answered = 0, True
                match self._connection.read_response():
                    case [b"message", _, bytes(notice)]:
                        writer, _, name = notice.decode().partition(" ")
                        notices.add((writer, name))
        return notices

    def probe(self) -> None:
        """Fail if nothing has come since the last probe: a dead link looks like a quiet one."""
        with self._closing_on_error():
            if not self._answered:
                raise TimeoutError("the subscription went silent")
            self._answered = False
            self._connection.send_command("PING")

    def close(self) -> None:
        self._connection.disconnect()

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            with self._node.explaining_errors():
                yield
        except StoreUnavailable:
            self.close()
            raise


class Watcher:
    """A notice comes at once, but can be lost, and a failover that undoes writes sends none.

    So every `interval` seconds a survey of all journals is also compared with the one before.
    """

    def __init__(
        self, subscribe: Callable[[], Subscription], survey: Survey, interval: float, peers: Peers
    ) -> None:
        self._subscribe = subscribe
        self._survey = survey
        self._interval = interval
        self._peers = peers
        self._closed = threading.Event()
        self._waiting = threading.Lock()
        self._surveyed = survey()
        self._survey_at = self._probe_at = time.monotonic() + interval
        self._subscription: Subscription | None = subscribe()

    def changes(self, timeout: float) -> set[str]:
        deadline = time.monotonic() + timeout
        with self._waiting:
            while not self._closed.is_set():
                wait = min(max(deadline - time.monotonic(), 0), _TICK_SECONDS)
                try:
                    changed = self._survey_if_due() or self._listen(wait)
                except StoreUnavailable:
                    # The pause keeps a caller that tries again at once from spinning.
                    self._closed.wait(wait)
                    raise
                if changed or time.monotonic() >= deadline:
                    return changed
        return set()

    def close(self) -> None:
        self._closed.set()
        with self._waiting:
            if self._subscription:
                self._subscription.close()

    def _listen(self, wait: float) -> set[str]:
        if self._subscription is None:
            self._subscription = self._subscribe()
            # Notices were missed meanwhile, so survey now, and report every journal as changed.
            self._surveyed, self._survey_at = dict.fromkeys(self._surveyed), 0
            return self._survey_if_due()
        try:
            notices = self._subscription.receive(wait)
            if time.monotonic() >= self._probe_at:
                self._probe_at = time.monotonic() + max(self._interval, TIMEOUT_SECONDS)
                self._subscription.probe()
        except StoreUnavailable:
            self._subscription = None
            return self._listen(wait)
        # Have the next survey report these too: if a failover undoes the write that was announced,
        # its journal looks just as it did at the last survey.
        self._surveyed.update((name, None) for _, name in notices)
        return self._peers.changed_by_others(notices)

    def _survey_if_due(self) -> set[str]:
        if time.monotonic() < self._survey_at:
            return set()
        try:
            latest = self._survey()
        except StoreUnavailable:
            # Wait before the next survey, so as to hear the notices of the shards that are up.
            self._survey_at = time.monotonic() + min(self._interval, TIMEOUT_SECONDS)
            raise
        self._survey_at = time.monotonic() + self._interval
        earlier, self._surveyed = self._surveyed, latest
        gone = earlier.keys() - latest.keys()
        return gone | {name for name, seen in latest.items() if earlier.get(name) != seen}
