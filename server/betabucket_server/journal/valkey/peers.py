"""The other servers on a store: which wrote what, and whether all can read a format version.

Servers of every release subscribe to the channel of changes. Each also subscribes to one channel
for every version above 1 that it reads, on which nothing is ever sent.
"""

import time
from collections.abc import Collection

from betabucket_server.journal.contract import FORMAT_VERSION, OlderServers
from betabucket_server.journal.integrity import check_format, random_id
from betabucket_server.journal.valkey.node import Forbidden
from betabucket_server.journal.valkey.router import Router

# Begins the name that a server signs its notices with, if its deletes leave a trace in the store.
_TRACED = "+"


class Peers:
    def __init__(self, router: Router, database: int) -> None:
        self._router = router
        # Unlike keys, channels are shared by all of a server's databases.
        self.changes_channel = f"betabucket:changes:{database}"
        self.channels = [self._channel_of(version) for version in range(1, FORMAT_VERSION + 1)]
        self.writer = f"{_TRACED}{random_id():x}"
        self.untraced_notices: dict[str, float] = {}  # when the last about each journal was heard

    def changed_by_others(self, notices: Collection[tuple[str, str]]) -> set[str]:
        """Take in the writer and the journal of each notice."""
        for writer, name in notices:
            if not writer.startswith(_TRACED):
                self.untraced_notices[name] = time.monotonic()
        return {name for writer, name in notices if writer != self.writer}

    def require_all_read(self, name: str, version: int) -> None:
        """Refuse a version for the journal `name` while a server that cannot read it is connected.

        One that is cut off just now is missed, and is kept out by the journal's scripts instead.
        """
        if version == 1:
            return
        check_format(f"what is to be written to {name!r}", version)
        needs = f"{name!r} needs format version {version}"
        try:
            older = self._count_older(version)
        except Forbidden as refusal:
            raise OlderServers(
                f"{needs}, and servers of an earlier release cannot be counted ({refusal}); allow "
                "the store's user +pubsub|numsub, and on a Cluster +cluster|myid, then retry"
            ) from None
        if older:
            servers = "the 1 server" if older == 1 else f"the {older} servers"
            raise OlderServers(
                f"{needs}; upgrade or stop {servers} of an earlier release on this store, "
                "then retry"
            )

    def _count_older(self, version: int) -> int:
        older = 0
        for node in self._router.reachable_nodes():  # Each counts only its own subscribers.
            channels = self.changes_channel, self._channel_of(version)
            _, servers, _, readers = node.call("PUBSUB", "NUMSUB", *channels)
            older += max(servers - readers, 0)
        return older

    def _channel_of(self, version: int) -> str:
        return self.changes_channel if version == 1 else f"{self.changes_channel}:reads:{version}"
