"""Refuses a Valkey whose settings could lose an acknowledged write."""

from collections.abc import Iterable

from betabucket_server.journal.contract import StoreError
from betabucket_server.journal.valkey.node import Node, Refused

_DURABLE = {"appendonly": "yes", "appendfsync": "always", "no-appendfsync-on-rewrite": "no"}
_ASKED = (*_DURABLE, "maxmemory", "maxmemory-policy")


def require_safe(primaries: Iterable[Node]) -> None:
    for node in primaries:
        if risks := _risks(node):
            raise StoreError(
                f"Valkey at {node.address} could lose acknowledged writes: {'; '.join(risks)}. "
                "Change that, or accept it with --accept-unsafe-store"
            )


def _risks(node: Node) -> list[str]:
    try:
        reply = [word.decode() for word in node.call("CONFIG", "GET", *_ASKED)]
    except Refused:
        reply = []
    settings = dict(zip(reply[::2], reply[1::2], strict=True))
    if missing := [name for name in _ASKED if name not in settings]:
        return [f"it will not answer CONFIG GET for {', '.join(missing)}"]
    risks = [
        f"{name} is {settings[name]} and should be {needed}"
        for name, needed in _DURABLE.items()
        if settings[name] != needed
    ]
    # The volatile policies evict only keys that expire, and a journal's keys do not.
    policy = settings["maxmemory-policy"]
    if settings["maxmemory"] != "0" and policy.startswith("allkeys"):
        risks.append(f"maxmemory-policy is {policy} and should be noeviction")
    return risks
