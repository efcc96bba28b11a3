"""A journal's keys in Valkey, and the commands that run on them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from betabucket_server.journal.valkey.node import Argument, Command, Node, UnknownScript
from betabucket_server.journal.valkey.primary import Primary
from betabucket_server.journal.valkey.router import Router, Via
from betabucket_server.journal.valkey.scripts import Script


def state_key(name: str) -> str:
    return _key(name, "state")


def journals_on(node: Node) -> dict[str, set[str]]:
    """Scan for names, and the kinds of key that each has.

    On a Cluster, a key that listed the names could not be updated atomically.
    """
    kinds = defaultdict(set)
    cursor = b"0"
    while True:
        cursor, keys = node.call("SCAN", cursor, "MATCH", _key("*", "*"), "COUNT", 1000)
        for key in keys:
            name, _, kind = key.decode().partition("{")[2].partition("}:")
            kinds[name].add(kind)
        if cursor == b"0":
            return {name: found for name, found in kinds.items() if "state" in found}


class Keys:
    def __init__(self, router: Router, name: str, channel: str, writer: str) -> None:
        self.name = name
        self.accepts_failover_loss = router.accepts_failover_loss
        self._router = router
        self._keys = (state_key(name), _key(name, "entries"), _key(name, "pieces"))
        self._removal = _key(name, "removed")
        self._hold = _key(name, "held")
        self._announcement = (channel, f"{writer} {name}")

    def state(self, *fields: str) -> list[bytes | None]:
        return self._call("HMGET", self._keys[0], *fields)

    def pieces(self, ids: list[int]) -> dict[int, bytes]:
        """Return those of the pieces that exist."""
        found = zip(ids, self._call("HMGET", self._keys[2], *ids), strict=True)
        return {piece_id: data for piece_id, data in found if data is not None}

    def removed_at(self) -> int:
        """Return when this name was last deleted or restored, in microseconds, or else 0."""
        return int(self._router.call(self._removal, "GET", self._removal) or 0)

    def is_held(self) -> bool:
        return bool(self._router.call(self._hold, "EXISTS", self._hold))

    def require_primary(self) -> None:
        """A replica also answers reads, and what it lacks has not been lost."""
        self._call("HELLO", via=_greet_primary)

    def run(
        self, script: Script, journal_id: bytes, version: int, *arguments: Argument
    ) -> list[Any]:
        # A script can run while its slot migrates only if it names no key that is absent.
        keys = (*self._keys, self._removal, self._hold) if script.all_keys else self._keys
        rest = (len(keys), *keys, journal_id, version, *self._announcement, *arguments)
        try:
            return self._call("EVALSHA", script.digest, *rest, via=script.via)
        except UnknownScript:
            return self._call("EVAL", script.source, *rest, via=script.via)

    def _call(self, *command: Argument, via: Via = Primary.run) -> list[Any]:
        reply: list[Any] = self._router.call(self._keys[0], *command, via=via)
        return reply


def _greet_primary(primary: Primary, commands: Sequence[Command]) -> None:
    hello = primary.run(commands)
    primary.node.require_primary(hello[hello.index(b"role") + 1])


def _key(name: str, kind: str) -> str:
    # The braces put all of a journal's keys in one hash slot.
    return f"betabucket:{{{name}}}:{kind}"
