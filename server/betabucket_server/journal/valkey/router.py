"""Finds the primary for a key, in a Cluster, through Sentinels or on a lone server.

valkey-py's own cluster client sends a command again after a timeout, and forgets the nodes that
it once failed to reach. This one repeats only what Valkey says that it did not run.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, TypeVar

from valkey.crc import key_slot

from betabucket_server.journal.contract import StoreUnavailable
from betabucket_server.journal.valkey.layout import SLOTS, Sentinels, Shard, shards_known_to
from betabucket_server.journal.valkey.node import Argument, Command, Node, ReadOnly, Refused
from betabucket_server.journal.valkey.primary import Primary
from betabucket_server.journal.valkey.url import Address, ValkeyUrl

_MAX_REDIRECTS = 3

Result = TypeVar("Result")
# A method of `Primary`, which decides whether its replicas are waited for.
Via = Callable[[Primary, Sequence[Command]], Any]


class Router:
    def __init__(self, url: ValkeyUrl, accept_failover_loss: bool) -> None:
        self.accepts_failover_loss = accept_failover_loss
        self._url = url
        self._sentinels = Sentinels(url, url.sentinel) if url.sentinel else None
        self._servers: dict[Address, Primary] = {}  # and replicas, since any may become one
        # Every known server. Those that failed most recently come last.
        self._addresses = list(url.addresses)
        self._refreshing = threading.Lock()
        self._closed = False
        self._stale = False
        self._primaries: dict[range, Primary] = {}  # by their slots

    def call(self, key: str, *command: Argument, via: Via = Primary.run) -> Any:
        """Run a command on the server that holds `key`."""
        primary = self._owner(key)
        commands = [command]
        for _redirect in range(_MAX_REDIRECTS):
            try:
                return via(primary, commands)
            except Refused as refusal:
                kind, _, target = refusal.reply.partition(" ")
                self._stale |= isinstance(refusal, ReadOnly) or kind in ("MOVED", "CLUSTERDOWN")
                if kind not in ("MOVED", "ASK"):
                    raise
                host, _, port = target.split()[-1].rpartition(":")
                primary = self._server(Address(host or primary.node.address.host, int(port)))
                commands = [("ASKING",), command] if kind == "ASK" else [command]
            except StoreUnavailable:
                self._stale = True
                self._ask_last(primary.node.address)
                raise
        raise StoreUnavailable(f"the Valkey Cluster does not agree where {key} is")

    def primaries(self) -> list[Primary]:
        """Return the primaries as they are now, in the order of their slots."""
        self._refresh()
        if sum(map(len, self._primaries)) < SLOTS:
            raise StoreUnavailable("some slots of the Valkey Cluster have no server")
        return list(dict.fromkeys(self._primaries.values()))

    def reachable_nodes(self) -> list[Node]:
        """Return each server that answers, replicas included, once whatever its addresses."""
        self._refresh()
        nodes = [self._node(address) for address in self._addresses]
        if len(nodes) == 1:
            return nodes
        by_id = {}
        for node in nodes:
            try:
                by_id[node.call("CLUSTER", "MYID")] = node
            except Refused:
                raise
            except StoreUnavailable:
                continue
        return list(by_id.values())

    def ask_any(self, question: Callable[[Node], Result]) -> Result:
        """Return the answer of the first server that gives one."""
        self._check_open()
        *first, last = self._addresses
        for address in first:
            with suppress(StoreUnavailable):
                return question(self._node(address))
            self._ask_last(address)
        return question(self._node(last))

    def close(self) -> None:
        self._closed = True
        for server in list(self._servers.values()):
            server.node.close()
        if self._sentinels:
            self._sentinels.close()

    def _owner(self, key: str) -> Primary:
        self._check_open()
        # One caller asks which node holds which slots. The others use the last answer meanwhile.
        if self._stale and self._refreshing.acquire(blocking=False):
            try:
                self._refresh()
            finally:
                self._refreshing.release()
        if primary := _holder(key, self._primaries):
            return primary
        self._stale = True
        raise StoreUnavailable(f"no server of the Valkey Cluster holds {key}")

    def _refresh(self) -> None:
        self._check_open()
        shards = self._ask_sentinels(self._sentinels) if self._sentinels else self._ask_servers()
        primaries = {shard.slots: self._server(shard.servers[0]) for shard in shards}
        for shard in shards:
            primary = primaries[shard.slots]
            markers = (f"betabucket:{{{tag}}}:replicated" for tag in count())
            primary.marker = next(key for key in markers if _holder(key, primaries) is primary)
            primary.promotable = shard.promotable
        for former in set(self._primaries.values()) - set(primaries.values()):
            former.node.reconnect()
        self._primaries, self._stale = primaries, False

    def _ask_servers(self) -> list[Shard]:
        asked, shards = self.ask_any(lambda node: (node.address, shards_known_to(node, self._url)))
        members = {*self._url.addresses, *(each for shard in shards for each in shard.servers)}
        self._addresses = sorted(members, key=lambda address: address != asked)
        return shards

    def _ask_sentinels(self, sentinels: Sentinels) -> list[Shard]:
        try:
            shard = sentinels.shard()
        except StoreUnavailable:
            if not self._primaries:
                raise
            # If the last primary was replaced after all, it lacks a replica, and takes no write.
            (last,) = self._primaries.values()
            shard = Shard(range(SLOTS), [last.node.address], last.promotable)
        shards_known_to(self._node(shard.servers[0]), self._url)  # for its checks
        self._addresses = shard.servers
        return [shard]

    def _server(self, address: Address) -> Primary:
        if server := self._servers.get(address):
            return server
        # Until its own slots are known, it is taken to be like the others.
        had_replicas = any(each.had_replicas for each in self._primaries.values())
        server = Primary(Node(self._url, address), had_replicas, self.accepts_failover_loss)
        return self._servers.setdefault(address, server)

    def _node(self, address: Address) -> Node:
        return self._server(address).node

    def _ask_last(self, failed: Address) -> None:
        self._addresses = sorted(self._addresses, key=lambda address: address == failed)

    def _check_open(self) -> None:
        if self._closed:
            raise StoreUnavailable("the store is closed")


def _holder(key: str, primaries: dict[range, Primary]) -> Primary | None:
    slot = key_slot(key.encode())
    return next((primary for slots, primary in primaries.items() if slot in slots), None)
