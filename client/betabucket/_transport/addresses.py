"""What can be told from an address, without looking its name up."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

_GRPC_SCHEME = re.compile(r"^(dns|ipv4|ipv6):(.*/)?")  # as in dns:///localhost:50051


def is_one_server(address: str) -> bool:
    """A name may stand for many."""
    return _ip(address) is not None


def is_loopback(address: str) -> bool:
    first = _GRPC_SCHEME.sub("", address).partition(",")[0]
    if ip := _ip(first):
        ip = getattr(ip, "ipv4_mapped", None) or ip
        return ip.is_loopback or ip.is_unspecified  # a call to 0.0.0.0 reaches this machine
    return first.partition(":")[0].lower().rstrip(".").rpartition(".")[2] == "localhost"


def _ip(address: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(re.sub(r":\d+$", "", address).strip("[]"))
    except ValueError:
        return None
