"""Which server a call tries first, and which next."""

import itertools
import time
from collections.abc import Iterable, Sequence

from betabucket._transport.addresses import is_one_server
from betabucket._transport.steps import Route
from betabucket._wire import columns
from betabucket._wire.scalars import refusal

# How long a server that failed is tried after the others, in seconds.
_LEAST_AVOIDED = 3.0
_MOST_AVOIDED = 20.0  # by then, keepalive pings have disconnected a server that still hangs
_AVOIDED_PER_SECOND_LOST = 10


class Replicas:
    """Takes the addresses in turn. gRPC does the same among the servers behind one name."""

    def __init__(self, addresses: str | Iterable[str]) -> None:
        self.addresses = [address.strip() for address in columns.name_list(addresses, "address")]
        if not self.addresses or not all(self.addresses):
            raise refusal("address", "give HOST:PORT, or a list of them")
        alone = len(self.addresses) == 1 and is_one_server(self.addresses[0])
        self._healthy = [] if alone else [Route(address, True) for address in self.addresses]
        # Servers whose store is down may all call themselves unhealthy, and can still select.
        self._last_resort = [Route(address, False) for address in self.addresses]
        self._turns = itertools.count()
        self._avoided_until: dict[Route, float] = {}

    def in_order(self) -> Sequence[Route]:
        if not self._healthy:
            return self._last_resort
        now = time.monotonic()
        avoided = [route for route in self._healthy if self._avoided_until.get(route, 0) > now]
        trusted = [route for route in self._healthy if route not in avoided]
        turn = next(self._turns) % (len(trusted) or 1)
        return trusted[turn:] + trusted[:turn] + avoided + self._last_resort

    def avoid(self, route: Route, seconds_lost: float) -> None:
        """Try the others first, for longer the more time the failed attempt took."""
        seconds = min(max(_LEAST_AVOIDED, _AVOIDED_PER_SECOND_LOST * seconds_lost), _MOST_AVOIDED)
        self._avoided_until[route] = time.monotonic() + seconds
