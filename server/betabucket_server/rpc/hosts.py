"""Tells a request that was meant for this machine from one that a web page aimed at it.

By DNS rebinding, a page can have its own name stand for our address, and so read our replies.
Its requests then carry that name in `Host`. No page can do so with an IP address or `localhost`.
"""

import re
from collections.abc import Collection
from ipaddress import ip_address

_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+?)\.?)(?::[0-9]*)?", re.ASCII)


def is_known_host(header: str, names: Collection[str] = ()) -> bool:
    """Whether a `Host` header gives an IP address, localhost, or one of `names`, on any port."""
    if not (found := _HOST.fullmatch(header.lower())):
        return False
    host = found["ipv6"] or found["name"]
    if host == "localhost" or host in map(str.lower, names):
        return True
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
