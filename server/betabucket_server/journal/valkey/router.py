"""Finds the primary for a key, in a Cluster or on a lone server.

valkey-py's own cluster client sends a command again after a timeout, and forgets the nodes that
it once failed to reach. This one repeats only what Valkey says that it did not run.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from valkey.crc import key_slot

from betabucket_server.journal.contract import StoreError, StoreUnavailable
from betabucket_server.journal.valkey.node import Argument, Node, Refused
from betabucket_server.journal.valkey.url import Address, ValkeyUrl

_SLOTS = 16384
_MAX_REDIRECTS = 3

Result = TypeVar("Result")


class Router:
    def __init__(self, url: ValkeyUrl) -> None:
        self._url = url
        self._nodes: dict[Address, Node] = {}
        # Every known server. Those that failed most recently come last.
        self._addresses = list(url.addresses)
        self._refreshing = threading.Lock()
        self._closed = False
        self._stale = False
        self._primaries: dict[range, Node] = {}  # by their slots

    def call(self, key: str, *command: Argument) -> Any:
        """Run a command on the server that holds `key`."""
        node = self._owner(key)
        commands = [command]
        for _redirect in range(_MAX_REDIRECTS):
            try:
                return node.call_many(commands)[-1]
            except Refused as refusal:
                kind, _, target = refusal.reply.partition(" ")
                self._stale |= kind in ("MOVED", "CLUSTERDOWN")
                if kind not in ("MOVED", "ASK"):
                    raise
                host, _, port = target.split()[-1].rpartition(":")
                node = self._node(Address(host or node.address.host, int(port)))
                commands = [("ASKING",), command] if kind == "ASK" else [command]
            except StoreUnavailable:
                self._stale = True
                self._ask_last(node.address)
                raise
        raise StoreUnavailable(f"the Valkey Cluster does not agree where {key} is")

    def primaries(self) -> list[Node]:
        """Return the primaries as they are now, in the order of their slots."""
        self._refresh()
        if sum(map(len, self._primaries)) < _SLOTS:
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
        for node in list(self._nodes.values()):
            node.close()

    def _owner(self, key: str) -> Node:
        self._check_open()
        # One caller asks which node holds which slots. The others use the last answer meanwhile.
        if self._stale and self._refreshing.acquire(blocking=False):
            try:
                self._refresh()
            finally:
                self._refreshing.release()
        slot = key_slot(key.encode())
        for slots, primary in self._primaries.items():
            if slot in slots:
                return primary
        self._stale = True
        raise StoreUnavailable(f"no server of the Valkey Cluster holds {key}")

    def _refresh(self) -> None:
        self._primaries = self.ask_any(self._layout)
        self._stale = False

    def _layout(self, node: Node) -> dict[range, Node]:
        hello = node.call("HELLO")
        if hello[hello.index(b"mode") + 1] != b"cluster":
            if len(self._url.addresses) > 1:
                raise StoreError("several hosts in a store's URL must be nodes of one Cluster")
            return {range(_SLOTS): node}
        primaries, members = {}, set(self._url.addresses)
        for first, last, *servers in sorted(node.call("CLUSTER", "SLOTS"), key=lambda row: row[0]):
            addresses = [
                Address(host.decode() if host else node.address.host, port)
                for host, port, *_ in servers
            ]
            members.update(addresses)
            primaries[range(first, last + 1)] = self._node(addresses[0])
        self._addresses = sorted(members, key=lambda address: address != node.address)
        return primaries

    def _node(self, address: Address) -> Node:
        return self._nodes.get(address) or self._nodes.setdefault(address, Node(self._url, address))

    def _ask_last(self, failed: Address) -> None:
        self._addresses = sorted(self._addresses, key=lambda address: address == failed)

    def _check_open(self) -> None:
        if self._closed:
            raise StoreUnavailable("the store is closed")
