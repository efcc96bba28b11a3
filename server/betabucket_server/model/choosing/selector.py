"""One process's way of selecting from a bandit: it picks arms, and makes decisions of them.

None of this is stored, and selecting leaves the bandit as it was.
"""

import secrets
from collections.abc import Callable
from functools import cached_property

import numpy as np

from betabucket_server.model.arrays.types import NO_CODES, NO_INTS
from betabucket_server.model.choosing import draws
from betabucket_server.model.choosing.control_group import tallies_of
from betabucket_server.model.choosing.lists.placing import Placing
from betabucket_server.model.choosing.picker import Picker
from betabucket_server.model.choosing.picking import Lists, Rows
from betabucket_server.model.choosing.picks import given
from betabucket_server.model.choosing.probability.probabilities import Probabilities
from betabucket_server.model.choosing.request import Request, eligible_arms
from betabucket_server.model.choosing.selection import Selection, decisions_of
from betabucket_server.model.choosing.stocked import StockedExposures
from betabucket_server.model.format.decisions import (
    AHEAD,
    ASSIGNED,
    KIND_SHIFT,
    by_decision,
    identify,
)
from betabucket_server.model.format.ids import seal
from betabucket_server.model.format.placements import LAST_PLACE
from betabucket_server.model.state.bandit import Bandit


class Selector:
    """Guard it with the bandit's lock."""

    def __init__(self, bandit: Bandit, random: np.random.Generator, ahead: bool = False) -> None:
        self.bandit = bandit
        self._is_ahead = ahead
        self._random, self.picker = random, Picker(bandit, random)
        # A random start, whatever the seed, keeps this process's serials apart from all others'.
        self._next_serial = secrets.randbits(61 if ahead else 63)
        self._next_assigned = secrets.randbits(61)

    @cached_property
    def ahead(self) -> "Selector":
        """Its twin for decisions that may never be served, and so use up none of this one's cap."""
        return Selector(self.bandit, self._random, ahead=True)

    @cached_property
    def stocked(self) -> StockedExposures:
        return StockedExposures()

    def select(
        self,
        request: Request,
        now: float,
        eligible: tuple[Lists, Lists] | None = None,
        pause: Callable[[], None] = lambda: None,
    ) -> Selection:
        """Decide at `now`, a whole number of milliseconds. The bandit may change in a `pause`."""
        bandit, buckets, rows = self.bandit, request.buckets, len(request.buckets)
        settings, as_of, names = bandit.settings, bandit.now.sequence, bandit.arms.names
        revision = bandit.revisions.current
        offered, excluded = eligible or eligible_arms(bandit, request, now)
        tallies = NO_INTS
        if settings.exploration_ratio < 1 and request.assigned is None:
            salt, ratio = bandit.definition.salt, settings.exploration_ratio
            tallies = tallies_of(request.units, rows, salt, ratio, self._random)
        top, listed = (1, False) if request.top is None else (request.top, True)
        floors = NO_INTS if request.floors is None else draws.ranks_of(request.floors)
        codes = request.codes
        asked = Rows(
            buckets, offered, excluded, tallies, floors, top, NO_CODES if codes is None else codes
        )
        lengths, places, placed = None, NO_INTS, None
        if listed:
            placing = Placing(bandit, rows, top, request.arrangement, self._random)
            if placing.wants_second_draw():
                placing.take_second_draw(self.picker.understudy().pick(asked, now, pause))
        probabilities = Probabilities(rows) if request.probabilities and not listed else None
        if request.assigned is None:
            picks, serial = self.picker.pick(asked, now, pause, probabilities), self._next_serial
        else:
            picks, serial = given(request.assigned), self._next_assigned
        if listed:
            lengths, places, placed = placing.place(picks)
        if probabilities is not None:
            probabilities.split(tallies, settings.exploration_ratio)
            if request.stated_probabilities is not None:
                probabilities.values = request.stated_probabilities

        tables = bandit.outcomes.tables()
        secret = bandit.definition.secret
        decisions, over_cap, unbacked, unshown = decisions_of(
            picks, buckets, tallies, top, listed, serial, now, revision, tables.arms
        )
        if self._is_ahead:
            decisions["serial"] |= AHEAD << KIND_SHIFT
        if request.assigned is None:
            self._next_serial += len(decisions)
        else:
            self._next_assigned += len(decisions)
            decisions["serial"] |= ASSIGNED << KIND_SHIFT
        identify(decisions, *tables, as_of)
        if listed:
            decisions["place"][: len(places)] = np.minimum(places, LAST_PLACE)
        reserved = settings.graduate_after is not None and request.assigned is None
        contexts = None if codes is None else by_decision(codes, lengths)
        ids = seal(decisions, secret, contexts, placed)
        return Selection(
            decisions,
            ids,
            over_cap,
            unbacked,
            unshown,
            picks,
            lengths,
            tallies,
            names,
            as_of,
            reserved,
            codes,
            places,
            placed,
            probabilities,
            settings,
        )
