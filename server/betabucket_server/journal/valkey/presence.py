"""Tells a journal that someone deleted from one that Valkey lost.

A delete, or a restore, leaves the time at which it happened in a key of its own. A flush, an
eviction or a restart from an older dump leaves none that is newer than the journal.
"""

import math
import time

from betabucket_server.journal.contract import HOLD_SECONDS, Deleted, Missing, StoreUnavailable
from betabucket_server.journal.integrity import deleted
from betabucket_server.journal.valkey import scripts
from betabucket_server.journal.valkey.keys import Keys
from betabucket_server.journal.valkey.peers import Peers

# How long after a delete its notice may be heard.
_NOTICE_SECONDS = 5.0


class Presence:
    def __init__(self, keys: Keys, peers: Peers) -> None:
        self._keys, self._peers = keys, peers
        self._earlier_removal = keys.removed_at()
        self._held_at = -math.inf
        self.seen(time.monotonic())

    def seen(self, asked_at: float) -> None:
        self._seen_at, self._missed_at = asked_at, math.inf

    def why_gone(self) -> Deleted:
        name = self._keys.name
        self._keys.require_primary()
        self._missed_at = min(self._missed_at, time.monotonic())
        # A server of 0.1.0 deletes without a trace, but for its notice.
        noticed_at = self._peers.untraced_notices.get(name, -math.inf)
        announced = self._seen_at < noticed_at < self._missed_at + _NOTICE_SECONDS
        if announced or self._keys.removed_at() > self._earlier_removal:
            return deleted(name)
        return Missing(f"the journal {name!r} is gone, and nobody deleted it")

    def hold(self) -> None:
        if time.monotonic() > self._held_at + HOLD_SECONDS / 5:
            self._keys.run(scripts.HOLD, b"", 0, self._earlier_removal)
            self._held_at = time.monotonic()


def held_elsewhere(name: str) -> StoreUnavailable:
    return StoreUnavailable(
        f"the store has lost data of {name!r}, which another server still holds; "
        "back it up from that server, then restore it with --replace"
    )
