"""The store that replicas share: Valkey Streams, on one primary or a Cluster."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from statistics import median_low

from betabucket_server.journal.contract import StoreError
from betabucket_server.journal.integrity import random_id
from betabucket_server.journal.valkey import scripts
from betabucket_server.journal.valkey.journal import ValkeyJournal, id_and_version
from betabucket_server.journal.valkey.keys import Keys, journals_on, state_key
from betabucket_server.journal.valkey.node import Node
from betabucket_server.journal.valkey.peers import Peers
from betabucket_server.journal.valkey.presence import held_elsewhere
from betabucket_server.journal.valkey.router import Router
from betabucket_server.journal.valkey.safety import require_safe
from betabucket_server.journal.valkey.url import ValkeyUrl
from betabucket_server.journal.valkey.watcher import Subscription, Watcher


class ValkeyStore:
    """Its time is Valkey's, so that all servers agree on it, unless it is given a `clock`.

    Entries are kept for `slack` seconds after a snapshot replaces them, so that a server which is
    just behind can still read them. Every `survey_interval` seconds `changes` looks at every
    journal, drops such entries, and sets the time. It raises `StoreUnavailable` if Valkey is down.
    """

    def __init__(
        self,
        url: str,
        *,
        clock: Callable[[], float] | None = None,
        accept_unsafe: bool = False,
        accept_failover_loss: bool = False,
        slack: float = 2,
        survey_interval: float = 5,
    ) -> None:
        parsed = ValkeyUrl.parse(url)
        self._clock, self.clock_is_given = clock or self._valkey_time, clock is not None
        self._slack = slack
        self._router = Router(parsed, accept_failover_loss)
        self._peers = Peers(self._router, parsed.database)
        try:
            if not accept_unsafe:
                require_safe(each.node for each in self._router.primaries())
            self._watcher = Watcher(self._subscribe, self._survey, survey_interval, self._peers)
        except BaseException:
            self._router.close()
            raise

    def now(self) -> float:
        return self._clock()

    def names(self) -> list[str]:
        return sorted(
            {name for each in self._router.primaries() for name in journals_on(each.node)}
        )

    def open(self, name: str) -> ValkeyJournal | None:
        keys = self._keys(name)
        stored_id, stored_version = keys.state("id", "format")
        if stored_id is None and stored_version is None:
            if keys.is_held():
                raise held_elsewhere(name)
            return None
        journal_id, version = id_and_version(name, stored_id, stored_version)
        return ValkeyJournal(keys, self._peers, journal_id, version, self._slack)

    def create(
        self,
        name: str,
        sequence: int,
        parts: Mapping[str, bytes],
        version: int = 1,
        restoring: bool = False,
    ) -> ValkeyJournal | None:
        journal = self._new_journal(name, version)
        return (
            journal if journal.create(sequence, parts, replace=False, restoring=restoring) else None
        )

    def replace(
        self, name: str, sequence: int, parts: Mapping[str, bytes], version: int = 1
    ) -> None:
        self._new_journal(name, version).create(sequence, parts, replace=True, restoring=True)

    def delete(self, name: str) -> bool:
        return self._keys(name).run(scripts.DELETE, b"", 0) == [b"ok"]

    def changes(self, timeout: float) -> set[str]:
        return self._watcher.changes(timeout)

    def close(self) -> None:
        self._watcher.close()
        self._router.close()

    def _new_journal(self, name: str, version: int) -> ValkeyJournal:
        journal_id = b"%x" % random_id()
        return ValkeyJournal(self._keys(name), self._peers, journal_id, version, self._slack)

    def _keys(self, name: str) -> Keys:
        return Keys(self._router, name, self._peers.changes_channel, self._peers.writer)

    def _subscribe(self) -> Subscription:
        return self._router.ask_any(lambda node: Subscription(node, self._peers.channels))

    def _survey(self) -> dict[str, object]:
        """Return each journal's node, last mark and keys, which any write or loss changes."""
        primaries = self._router.primaries()
        offsets = [_clock_offset(primary.node) for primary in primaries]
        self._clock_offset = median_low(offsets)  # One wrong clock in a Cluster misleads nobody.
        heads: dict[str, object] = {}
        for primary, offset in zip(primaries, offsets, strict=True):
            primary.inspect()
            node = primary.node
            names = journals_on(node)
            states = node.call_many([("HMGET", state_key(n), "mark", "trim_at") for n in names])
            for name, (mark, trim_at) in zip(names, states, strict=True):
                heads[name] = (node.address, mark, names[name])
                # A damaged journal must not keep the others from being followed.
                with suppress(StoreError, ValueError):
                    due = trim_at and float(trim_at) <= time.monotonic() + offset
                    if due and (journal := self.open(name)):
                        journal.trim()
        return heads

    def _valkey_time(self) -> float:
        return time.monotonic() + self._clock_offset


def _clock_offset(node: Node) -> float:
    """Valkey's reading is off by at most half its round trip, so use the quickest of a few."""
    readings = []
    for _ in range(3):
        sent = time.monotonic()
        seconds, microseconds = map(int, node.call("TIME"))
        trip = time.monotonic() - sent
        readings.append((trip, seconds + microseconds / 1e6 - (sent + trip / 2)))
    return min(readings)[1]
