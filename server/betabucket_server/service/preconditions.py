"""What must be in the journal before a batch can be served or recorded."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from betabucket_server.journal.contract import Diverged, StoreUnavailable
from betabucket_server.model.arrays.types import Ints
from betabucket_server.model.errors import UnknownName
from betabucket_server.model.format import events
from betabucket_server.service.columns import Located
from betabucket_server.service.live import LiveBandit, new_tag

Result = TypeVar("Result")

_UNKNOWN_ARMS_KEPT = 100_000


def with_all_arms(live: LiveBandit, attempt: Callable[[], Result]) -> Result:
    """Call an arm unknown only after reading the journal to its end, and outlast a reload.

    A server that is cut off from its replicas cannot tell, and so fails as unavailable.
    """
    try:
        return attempt()
    except (UnknownName, Diverged):
        if live.shared:
            live.catch_up()
    return attempt()


def look_for_arms(live: LiveBandit, names: Sequence[str]) -> None:
    """Read the journal to its end before names are first passed over as no arms.

    Forgotten arms may be offered again and again, and must not cost a read each time.
    """
    with live.state as (bandit, _):
        unknown = set(map(hash, bandit.arms.missing(names))) - live.unknown_arms
    if unknown and not live.store_down:
        with suppress(StoreUnavailable):
            live.catch_up()
        if len(live.unknown_arms) > _UNKNOWN_ARMS_KEPT:
            live.unknown_arms.clear()
        live.unknown_arms |= unknown


def segments_seen(located: Located, rows: Ints, now: float) -> events.SegmentsSeen | None:
    """Return the event that writes down the segments of these rows, if there are any."""
    if located.segments is None or not len(rows):
        return None
    names = list(dict.fromkeys(map(located.segments.__getitem__, rows.tolist())))
    return events.SegmentsSeen(now, names, new_tag())
