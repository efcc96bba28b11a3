"""Which server a call tries first, and which next."""

import ipaddress
import itertools
import time
from collections.abc import Iterable, Sequence

from betabucket._transport.steps import Route
from betabucket._wire import columns
from betabucket._wire.scalars import refusal

_LEAST_SHUNNED = 3.0
_MOST_SHUNNED = 20.0  # by when pings have cut off a server that still hangs
_SHUNNED_PER_SECOND_LOST = 10


class Replicas:
    """Takes the addresses in turn. gRPC does the same among the servers behind one name."""

    def __init__(self, addresses: str | Iterable[str]) -> None:
        self.addresses = [address.strip() for address in columns.name_list(addresses, "address")]
        if not self.addresses or not all(self.addresses):
            raise refusal("address", "give HOST:PORT, or a list of them")
        alone = len(self.addresses) == 1 and _is_one_server(self.addresses[0])
        self._healthy = [] if alone else [Route(address, True) for address in self.addresses]
        # Servers whose store is down may all call themselves unhealthy, and can still select.
        self._last_resort = [Route(address, False) for address in self.addresses]
        self._turns = itertools.count()
        self._shunned_until: dict[Route, float] = {}

    def in_order(self) -> Sequence[Route]:
        if not self._healthy:
            return self._last_resort
        now = time.monotonic()
        shunned = [route for route in self._healthy if self._shunned_until.get(route, 0) > now]
        trusted = [route for route in self._healthy if route not in shunned]
        turn = next(self._turns) % (len(trusted) or 1)
        return trusted[turn:] + trusted[:turn] + shunned + self._last_resort

    def shun(self, route: Route, seconds_lost: float) -> None:
        """Try the others first for a while: the longer, the more it costs to try this one."""
        seconds = min(max(_LEAST_SHUNNED, _SHUNNED_PER_SECOND_LOST * seconds_lost), _MOST_SHUNNED)
        self._shunned_until[route] = time.monotonic() + seconds


def _is_one_server(address: str) -> bool:
    try:
        ipaddress.ip_address(address.rpartition(":")[0].strip("[]"))
    except ValueError:
        return False
    return True
