"""What a select writes of its decisions before it answers, and how that is withdrawn."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from betabucket_server.journal.contract import Diverged, StoreError, StoreUnavailable
from betabucket_server.model import limits
from betabucket_server.model.arrays.types import NO_FLAGS, Flags, Int32s
from betabucket_server.model.choosing.selection import Selection
from betabucket_server.model.errors import Invalid
from betabucket_server.model.format import events
from betabucket_server.model.format.decisions import NONE
from betabucket_server.model.state import room
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.deciding.visits import Visits
from betabucket_server.service.delivery import if_undelivered
from betabucket_server.service.live import LiveBandit, new_tag

REQUEST_ID_LENGTH = 64


def check_request_id(request_id: str) -> None:
    if len(request_id) > REQUEST_ID_LENGTH:
        raise Invalid("request_id", f"use at most {REQUEST_ID_LENGTH} characters")


def void_past_cell_limit(live: LiveBandit, bandit: Bandit, selection: Selection) -> None:
    if live.near_cell_limit(len(selection.decisions)):
        with live.state:
            no_room = room.decisions_past_limit(bandit, selection.decisions)
        selection.void(no_room)
        live.rows_over_limit += int(np.count_nonzero(no_room))


def write_shown(live: LiveBandit, bandit: Bandit, selection: Selection, request_id: str) -> bool:
    """Count decisions as shown, and say whether that could be done."""
    shown = selection.shown(request_id or f"{selection.decisions[0]['serial']:x}")
    if _write(live, bandit, shown, withdrawable=True) is None:
        return False
    if_undelivered(partial(_take_back, live, shown.request_id))
    return True


def write_units(
    live: LiveBandit, bandit: Bandit, visits: Visits, selection: Selection, request_id: str
) -> bool:
    """Settle a round of visits, and say whether that counted any decision as shown."""
    stuck = visits.event(selection, request_id or f"{new_tag():x}", live.now())
    withdrawable = stuck is not None and bandit.revisions.any_counted_when_issued()
    judged = NO_FLAGS if stuck is None else _write(live, bandit, stuck, withdrawable)
    visits.settle(selection, judged)
    if stuck is not None and withdrawable and judged is not None:
        if_undelivered(partial(_take_back, live, stuck.request_id))
    return withdrawable


def _write(
    live: LiveBandit, bandit: Bandit, event: events.Shown | events.Stuck, withdrawable: bool
) -> Flags | None:
    """Return which decisions stand, if the fold judges that; or None if the store is down."""
    if live.store_down:
        return None
    try:
        stands: Flags | None = live.commit(event, bandit)
    except StoreUnavailable:
        # It may have been written all the same, and nobody will have its ids to update.
        if withdrawable:
            live.withdraw_later(event.request_id)
        return None
    return NO_FLAGS if stands is None else stands


def _take_back(live: LiveBandit, request_id: str, rows: list[int]) -> None:
    try:
        live.commit(events.Withdrawn(live.now(), {request_id: rows}))
    except StoreError:
        if not rows:  # Only whole requests wait for the store to come back.
            live.withdraw_later(request_id)


def write_first_showings(
    live: LiveBandit, bandit: Bandit, arms: Int32s, as_of: int, now: float
) -> None:
    arms = arms[arms != NONE]
    with live.state:
        first = arms[bandit.arms.table["first_shown_at"][arms] == math.inf]
    first = np.unique(first).astype(np.int64)
    if len(first) and not live.store_down:
        # Should this fail, the arm's first update will say when it was shown.
        with suppress(StoreUnavailable, Diverged):
            live.commit(events.ArmsFirstShown(now, as_of, first), bandit)


def withdraw(live: LiveBandit, withdrawals: Sequence[tuple[str, list[int]]]) -> None:
    """Take back requests, or some rows of them."""
    grouped: dict[str, list[list[int]]] = {}
    for index, (request_id, rows) in enumerate(withdrawals):
        check_request_id(request_id)
        if not request_id:
            raise Invalid("request_id", "give the one that the call was made with", [index])
        if max(rows, default=0) >= limits.ROWS:
            raise Invalid("rows", f"no call has a row {max(rows)}; count from 0", [index])
        grouped.setdefault(request_id, []).append(rows)
    rows_by_request = {key: events.joined_rows(each) for key, each in grouped.items()}
    if live.log is not None:
        live.log.withdrawn(rows_by_request, live.now())
    live.refresh()
    with live.state as (bandit, _):
        counted = bandit.revisions.any_counted_when_issued()
    if rows_by_request and counted:
        live.commit(events.Withdrawn(live.now(), rows_by_request))
