"""Asks a server, or the Sentinels, which primaries there are."""

import threading
from typing import NamedTuple

from valkey.exceptions import ResponseError
from valkey.sentinel import Sentinel

from betabucket_server.journal.contract import StoreError, StoreUnavailable
from betabucket_server.journal.valkey.node import CONNECTION_SETTINGS, FAILURES, Node, Refused
from betabucket_server.journal.valkey.url import Address, SentinelUrl, ValkeyUrl

SLOTS = 16384
_OLDEST_VERSION = 7  # the first whose scripts can declare flags, and check permissions
_NEEDED = f"betabucket needs Valkey, or Redis {_OLDEST_VERSION}.0 or later"


class Shard(NamedTuple):
    slots: range
    servers: list[Address]  # the primary first; on a Cluster, its replicas too
    promotable: int = 0  # replicas that a failover could choose


def shards_known_to(node: Node, url: ValkeyUrl) -> list[Shard]:
    """Refuses a server that could not take our writes."""
    hello = _hello(node)
    if hello[b"mode"] == b"sentinel":
        raise StoreUnavailable(
            f"{node.address} is a Sentinel, which holds no data; "
            "use valkey+sentinel://HOST:PORT/NAME_OF_THE_PRIMARY"
        )
    if int(hello[b"version"].partition(b".")[0]) < _OLDEST_VERSION:
        raise StoreUnavailable(f"{node.address} runs Redis {hello[b'version'].decode()}; {_NEEDED}")
    if hello[b"mode"] != b"cluster":
        if len(url.addresses) > 1:
            raise StoreError("several hosts in a store's URL must be nodes of one Cluster")
        node.require_primary(hello[b"role"])
        return [Shard(range(SLOTS), [node.address])]
    shards = []
    for first, last, *members in sorted(node.call("CLUSTER", "SLOTS"), key=lambda row: row[0]):
        servers = [
            Address(host.decode() if host else node.address.host, port)
            for host, port, *_ in members
        ]
        shards.append(Shard(range(first, last + 1), servers, len(servers) - 1))
    return shards


def _hello(node: Node) -> dict[bytes, bytes]:
    try:
        words = node.call("HELLO")
    except Refused as refusal:
        if "hello" in refusal.reply.lower():  # It is unknown, or needs arguments, before Redis 6.2.
            raise StoreUnavailable(f"{refusal}; {_NEEDED}") from None
        raise
    return dict(zip(words[::2], words[1::2], strict=True))


class Sentinels:
    def __init__(self, url: ValkeyUrl, sentinel: SentinelUrl) -> None:
        self._url, self._service = url, sentinel.service
        tls = {"ssl": True, "ssl_check_hostname": True, **url.tls_files} if sentinel.tls else {}
        login = {"username": sentinel.user, "password": sentinel.password}
        settings = CONNECTION_SETTINGS | login | tls
        self._group = Sentinel(sentinel.addresses, sentinel_kwargs=settings)
        self._asking = threading.Lock()

    def shard(self) -> Shard:
        try:
            with self._asking:
                self._group.discover_master(self._service)  # It puts one that answers first.
                promotable = self._promotable()
                # Asked last: a failover meanwhile must not pair the old primary with the new count.
                primary = Address(*self._group.discover_master(self._service))
        except FAILURES as error:
            reason = self._url.redact(str(error))
            raise StoreUnavailable(f"the Sentinels name no working primary: {reason}") from None
        return Shard(range(SLOTS), [primary], promotable)

    def close(self) -> None:
        for sentinel in self._group.sentinels:
            sentinel.close()

    def _promotable(self) -> int:
        sentinel = self._group.sentinels[0]
        # It shows "?" for a server that it has never seen as a replica, such as a dead primary.
        replicas = [r for r in sentinel.sentinel_slaves(self._service) if r["master-host"] != "?"]
        if down := sum(replica["is_sdown"] for replica in replicas):
            try:
                sentinel.sentinel_ckquorum(self._service)
            except ResponseError:  # It is cut off from the others, which may well reach those.
                down = 0
        return len(replicas) - down
