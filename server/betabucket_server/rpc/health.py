"""Whether the server is well, for each service that a health check may ask after.

The service "" says whether this server can select, and stays SERVING while the store is down: that
may be so for every replica at once, and a balancer would then have nowhere to send selects. For the
same reason a bandit that cannot be read shows only in a service of its own.
"""

import logging
from collections.abc import Callable, Collection

log = logging.getLogger(__name__)

WRITES = "betabucket.writes"
BANDITS = "betabucket.bandits"


class Health:
    def __init__(
        self,
        services: Collection[str],
        store_is_up: Callable[[], bool],
        all_readable: Callable[[], bool],
    ) -> None:
        self.ready = False  # loaded, and not draining
        self.writable = True
        self._conditions: dict[str, Callable[[], bool]] = {
            **dict.fromkeys(["", *services], lambda: True),
            WRITES: lambda: self.writable,
            BANDITS: all_readable,
        }
        self.services = self._conditions.keys()
        self._store_is_up = store_is_up

    def is_serving(self, service: str) -> bool:
        return self.ready and self._conditions[service]()

    def look_at_store(self) -> None:
        was_writable, self.writable = self.writable, self._store_is_up()
        if was_writable and not self.writable:
            log.error("the store is down: selects go on, and writes fail")
        elif self.writable and not was_writable:
            log.warning("the store is back")
