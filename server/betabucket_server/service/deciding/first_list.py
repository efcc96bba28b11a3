"""Lets `position_weights` take effect, at the first list that a bandit serves.

It needs version 2 of the stored format. Until then lists have ids of version 1, which every server
counts alike. A bandit that version 0.1.0 made waits to be told, since that ends its way back.
"""

import logging
import math
from contextlib import suppress

from betabucket_server.journal.contract import OlderServers, StoreUnavailable
from betabucket_server.model.errors import Conflict
from betabucket_server.model.format import events
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.live import LiveBandit, new_tag

log = logging.getLogger(__name__)

_BETWEEN_TRIES = 10.0  # seconds


def is_time_to_weigh(live: LiveBandit, bandit: Bandit, now: float) -> bool:
    """Call it under the lock, and if so go on to `begin_weighing`."""
    if bandit.now.weighs_places or now < live.next_try_to_weigh:
        return False
    if not bandit.definition.knows_places:
        live.next_try_to_weigh = math.inf
        advice = 'configure position_weights="learned" or "equal"'
        log.warning("%s dates from 0.1.0, and counts all places alike; %s", live.name, advice)
        return False
    return True


def begin_weighing(live: LiveBandit) -> None:
    """To name the setting is enough. If the store or an older server is in the way, try later."""
    now, settings = live.now(), live.settings
    with suppress(OlderServers, StoreUnavailable, Conflict):
        live.commit(events.Configured(now, ["position_weights"], settings, settings, new_tag()))
    live.next_try_to_weigh = live.now() + _BETWEEN_TRIES  # from after a wait for the store
