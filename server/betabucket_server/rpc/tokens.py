"""Bearer tokens. No message here quotes one, nor any text that was meant to be one."""

import re
from collections.abc import Iterable, Mapping
from hmac import compare_digest

from betabucket_server.rpc.addresses import CannotStart
from betabucket_server.rpc.methods.table import Role

SHORTEST = 16
_ENTRY = re.compile(rf"(read|serve|admin):([A-Za-z0-9._~+/=-]{{{SHORTEST},1024}})")
_FORM = (
    f"ROLE:TOKEN, with a role of read, serve or admin, and a token of {SHORTEST} to 1024 letters, "
    "digits and ._~+/=-, such as `openssl rand -hex 32` prints"
)


class Tokens:
    def __init__(self, sources: Mapping[str, str]) -> None:
        """Take texts by their sources. Commas or spaces separate entries; # starts a comment."""
        self._roles: dict[bytes, Role] = {}
        for source, text in sources.items():
            entries = re.sub(r"(?m)(^|\s)#.*", " ", text).replace(",", " ").split()
            if not entries:  # A secret that failed to arrive must not leave the server open.
                raise CannotStart(f"{source} has no tokens; give {_FORM}")
            for number, entry in enumerate(entries, 1):
                self._add(entry, f"entry {number} of {source}")

    def _add(self, entry: str, place: str) -> None:
        if not (found := _ENTRY.fullmatch(entry)):
            raise CannotStart(f"{place} is not {_FORM}")
        role = Role[found[1].upper()]
        if self._roles.setdefault(found[2].encode(), role) != role:
            raise CannotStart(f"{place} gives a token a second role; give each token one")

    def role_of(self, headers: Iterable[tuple[str, str]]) -> Role | None:
        """Compare the caller's token with every one of ours, each in constant time."""
        shown = b""
        for key, value in headers:
            if key == "authorization" and value[:7].lower() == "bearer ":
                shown = value[7:].encode()
        match = None
        for token, role in self._roles.items():
            if compare_digest(token, shown):
                match = role
        return match
