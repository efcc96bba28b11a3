"""What every form of select does: decide under the lock, then write what must outlive a crash."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from betabucket_server.journal.contract import StoreUnavailable
from betabucket_server.model.arrays.types import Ints
from betabucket_server.model.choosing.probability.probabilities import check_rivals
from betabucket_server.model.choosing.request import Request, eligible_arms
from betabucket_server.model.errors import Invalid, OverLimit, require_length
from betabucket_server.model.format import events
from betabucket_server.model.format.decisions import by_decision
from betabucket_server.model.state import room
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.columns import NameLists, locate, unleased
from betabucket_server.service.deciding import exposures
from betabucket_server.service.deciding.batch import Batch, Served
from betabucket_server.service.deciding.first_list import begin_weighing, is_time_to_weigh
from betabucket_server.service.deciding.visits import Visits
from betabucket_server.service.decision_log.bandit_log import BanditLog
from betabucket_server.service.decision_log.entries import Call
from betabucket_server.service.delivery import if_undelivered
from betabucket_server.service.live import LiveBandit, new_tag
from betabucket_server.service.preconditions import segments_seen, with_all_arms

# Turns the rest of a call into numbers, given the bandit, under its lock, and the rows' buckets.
Numbering = Callable[[Bandit, Ints], Request]


def serve(
    live: LiveBandit,
    batch: Batch,
    number: Numbering,
    candidates: NameLists | None = None,
    exclude: NameLists | None = None,
) -> Served | None:
    """The lists are what `number` reads, for the log."""
    if batch.units:
        require_length("units", len(batch.units), batch.contexts.rows)
    exposures.check_request_id(batch.request_id)
    if batch.units and live.settings.sticks and any(batch.units):
        served = with_all_arms(live, partial(_serve_units, live, batch, batch.units, number))
    else:
        served = with_all_arms(live, lambda: _serve(live, batch, number, not live.store_down))
    if served is not None and live.log is not None and batch.contexts.rows:
        call = Call(batch.contexts, candidates, exclude, served.located, served.selection)
        _log(live, live.log, batch, served, call)
    return served


def _log(live: LiveBandit, log: BanditLog, batch: Batch, served: Served, call: Call) -> None:
    if batch.ahead:
        log.stock.hold(call, batch.max_age)
        return
    logged = (
        np.ones(len(served.selection.ids), np.bool_)
        if served.drawn_for is None
        else served.drawn_for
    )
    logged[served.void_ids()] = False
    request_id = call.request_id = batch.request_id or f"{new_tag():x}"
    call.sticks = batch.units if served.sticky else None
    log.decided(call, logged)
    served.withdrawable = True
    if_undelivered(lambda rows: log.withdrawn({request_id: rows}, live.now()))


def _serve_units(
    live: LiveBandit, batch: Batch, units: list[str], number: Numbering
) -> Served | None:
    visits, withdrawable = Visits(units, live.secret), False
    while served := _serve(live, batch, number, not live.store_down, visits):
        withdrawable |= served.withdrawable
        if visits.are_answered:
            return Served(
                *visits.joined(served.selection),
                withdrawable,
                sticky=True,
                wants_probabilities=batch.probabilities,
                drawn_for=visits.drawn_for,
            )
    return None


def _serve(
    live: LiveBandit, batch: Batch, number: Numbering, may_write: bool, visits: Visits | None = None
) -> Served | None:
    seen = None
    with live.state as (bandit, selector):
        now, settings = live.now(), bandit.settings
        selector = selector.ahead if batch.ahead else selector
        located = locate(bandit, batch.contexts, batch.by_number)
        request = number(bandit, located.numbers)
        request.codes = located.codes
        request.probabilities = batch.probabilities or live.log is not None
        eligible = eligible_arms(bandit, request, now)
        if batch.probabilities:
            check_rivals(eligible[0])
        if request.top is not None and settings.sticky_for and any(batch.units or ()):
            text = "sticky_for keeps single decisions, not lists; give no units, or switch it off"
            raise Invalid("units", text)
        if batch.validate_only:
            return None
        every_row = located
        if visits is not None:
            located, request, eligible = visits.narrow(bandit, located, request, eligible, now)
        if len(new_rows := unleased(bandit, located, now)) and may_write:
            no_room = room.segments_past_limit(bandit, located.segments, located.numbers)
            seen = segments_seen(located, new_rows[~no_room[new_rows]], now)
        is_first_list = (
            request.top is not None and may_write and is_time_to_weigh(live, bandit, now)
        )
        if seen is None and not is_first_list:
            selection = selector.select(request, now, eligible, live.state.pause_call)
    if is_first_list:
        begin_weighing(live)
        return _serve(live, batch, number, not live.store_down, visits)
    if seen is not None:
        return _serve(live, batch, number, _lost_race(live, seen), visits)

    if len(new_rows):
        # These were served from any evidence that they have, but nothing keeps their segments.
        selection.void(
            by_decision(np.isin(np.arange(len(located.numbers)), new_rows), selection.lengths)
        )
        if not live.store_down:
            live.rows_over_limit += int(np.count_nonzero(located.numbers < 0))
    live.sample(batch.contexts, every_row, now)
    served = Served(selection, located, wants_probabilities=batch.probabilities)
    try:
        if settings.counts_when_issued:
            exposures.void_past_cell_limit(live, bandit, selection)
        if batch.ahead:
            return served
        _write_down(live, bandit, batch, served, visits, now)
    finally:
        if selection.reserved:
            with live.state:
                selector.picker.release(selection)
    live.decisions_served += selection.count
    live.decisions_over_cap += selection.over_cap_count
    return served


def _write_down(
    live: LiveBandit,
    bandit: Bandit,
    batch: Batch,
    served: Served,
    visits: Visits | None,
    now: float,
) -> None:
    selection, settings = served.selection, served.selection.settings
    if visits is not None:
        served.withdrawable = exposures.write_units(
            live, bandit, visits, selection, batch.request_id
        )
    elif settings.counts_when_issued and batch.contexts.rows:
        served.withdrawable = exposures.write_shown(live, bandit, selection, batch.request_id)
        served.void = not served.withdrawable
    has_unshown = selection.unshown_count and not settings.counts_when_issued
    if has_unshown and settings.silence == "failure":
        arms = selection.decisions["arm"]
        exposures.write_first_showings(live, bandit, arms, selection.as_of, now)


def _lost_race(live: LiveBandit, seen: events.SegmentsSeen) -> bool:
    """Write segments down, and say whether another call took the last room for them first."""
    try:
        with suppress(StoreUnavailable):
            live.commit(seen)
    except OverLimit:
        return True
    return False
