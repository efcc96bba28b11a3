"""A journal's keys in Valkey, and the commands that run on them."""

from typing import Any

from betabucket_server.journal.valkey.node import Argument, Node, UnknownScript
from betabucket_server.journal.valkey.router import Router
from betabucket_server.journal.valkey.scripts import Script


def state_key(name: str) -> str:
    return _key(name, "state")


def journals_on(node: Node) -> set[str]:
    """Scan for names. On a Cluster, a key that listed them could not be updated atomically."""
    names: set[str] = set()
    cursor = b"0"
    while True:
        cursor, keys = node.call("SCAN", cursor, "MATCH", state_key("*"), "COUNT", 1000)
        names.update(key.decode().partition("{")[2].partition("}")[0] for key in keys)
        if cursor == b"0":
            return names


class Keys:
    def __init__(self, router: Router, name: str, channel: str, writer: str) -> None:
        self.name = name
        self._router = router
        self._keys = (state_key(name), _key(name, "entries"), _key(name, "pieces"))
        self._announcement = (channel, f"{writer} {name}")

    def state(self, *fields: str) -> list[bytes | None]:
        return self._call("HMGET", self._keys[0], *fields)

    def pieces(self, ids: list[int]) -> dict[int, bytes]:
        """Return those of the pieces that exist."""
        found = zip(ids, self._call("HMGET", self._keys[2], *ids), strict=True)
        return {piece_id: data for piece_id, data in found if data is not None}

    def run(
        self, script: Script, journal_id: bytes, version: int, *arguments: Argument
    ) -> list[Any]:
        rest = (len(self._keys), *self._keys, journal_id, version, *self._announcement, *arguments)
        try:
            return self._call("EVALSHA", script.digest, *rest)
        except UnknownScript:
            return self._call("EVAL", script.source, *rest)

    def _call(self, *command: Argument) -> list[Any]:
        reply: list[Any] = self._router.call(self._keys[0], *command)
        return reply


def _key(name: str, kind: str) -> str:
    # The braces put all of a journal's keys in one hash slot.
    return f"betabucket:{{{name}}}:{kind}"
