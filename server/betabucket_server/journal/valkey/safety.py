"""Refuses a Valkey whose settings could lose an acknowledged write."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from betabucket_server.journal.contract import StoreError
from betabucket_server.journal.valkey.node import Node, Refused

log = logging.getLogger(__name__)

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
    settings = _from_config(node)
    if hidden := [name for name in _ASKED if name not in settings]:
        settings = _from_info(node) | settings
        if not {"appendonly", "maxmemory", "maxmemory-policy"} <= settings.keys():
            return [f"it tells neither CONFIG GET nor INFO its {', '.join(hidden)}"]
    risks = []
    for name, needed in _DURABLE.items():
        if name not in settings:
            log.warning(
                "Valkey at %s hides %s; make sure that it is %s", node.address, name, needed
            )
        elif settings[name] != needed:
            risks.append(f"{name} is {settings[name]} and should be {needed}")
    # The volatile policies evict only keys that expire, and a journal's keys do not.
    policy = settings["maxmemory-policy"]
    if settings["maxmemory"] != "0" and policy.startswith("allkeys"):
        risks.append(f"maxmemory-policy is {policy} and should be noeviction")
    return risks


def _from_config(node: Node) -> dict[str, str]:
    with suppress(Refused):
        words = [word.decode() for word in node.call("CONFIG", "GET", *_ASKED)]
        return dict(zip(words[::2], words[1::2], strict=True))
    return {}


def _from_info(node: Node) -> dict[str, str]:
    """Managed services block CONFIG. INFO has the same settings, but for those of syncing."""
    with suppress(Refused, KeyError):
        lines = node.call("INFO", "persistence", "memory").decode().splitlines()
        info = dict(line.split(":", 1) for line in lines if ":" in line)
        return {
            "appendonly": "yes" if info["aof_enabled"] == "1" else "no",
            "maxmemory": info["maxmemory"],
            "maxmemory-policy": info["maxmemory_policy"],
        }
    return {}
