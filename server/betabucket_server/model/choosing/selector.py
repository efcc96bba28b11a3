"""One process's way of selecting from a bandit: its draws, its serials and its cap.

None of this is stored, and selecting leaves the bandit as it was.
"""

import secrets
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import (
    NO_CODES,
    NO_INTS,
    Codes,
    Floats,
    Ints,
    Records,
    grown,
)
from betabucket_server.model.choosing import draws, picking
from betabucket_server.model.choosing.control_group import tallies_of
from betabucket_server.model.choosing.lists.placing import Arrangement, Placing
from betabucket_server.model.choosing.picking import ARM, LISTED, Lists, Quotas, Rows, pick_rows
from betabucket_server.model.choosing.posteriors import Counts, shapes_of
from betabucket_server.model.choosing.probability.contests import NO_CONTESTS, room_for_step
from betabucket_server.model.choosing.probability.debts import Cap
from betabucket_server.model.choosing.probability.probabilities import Probabilities
from betabucket_server.model.choosing.selection import Selection, decisions_of
from betabucket_server.model.choosing.stocked import StockedExposures
from betabucket_server.model.choosing.value.worth import NO_WORTHS
from betabucket_server.model.choosing.value.worth_table import WorthTable
from betabucket_server.model.format.ids import (
    AHEAD,
    ASSIGNED,
    KIND_SHIFT,
    NONE,
    by_decision,
    id_length,
    identify,
    seal,
)
from betabucket_server.model.format.placements import LAST_PLACE, PLACEMENT_CODES
from betabucket_server.model.format.records import ArmState
from betabucket_server.model.priors.fitted import FittedPrior
from betabucket_server.model.state.bandit import Bandit

NO_LISTS = Lists(NO_INTS, NO_INTS)


@dataclass(slots=True)
class Request:
    """A batch, by number. Arms and buckets that have no number are -1."""

    buckets: Ints
    candidates: Lists | None = None
    excluded: Lists = NO_LISTS
    units: list[str] | None = None
    top: int | None = None  # set for lists
    floors: Floats | None = None  # the rate that a row's draws must pass
    codes: Codes | None = None  # of the contexts, under `Features`
    assigned: Ints | None = None  # each row's arm, if the caller has chosen it
    arrangement: Arrangement = None  # of a list's arms
    probabilities: bool = False  # whether to work them out. Lists have none
    stated_probabilities: Floats | None = None  # of the assigned arms


class Selector:
    """Guard it with the bandit's lock."""

    def __init__(self, bandit: Bandit, random: np.random.Generator, ahead: bool = False) -> None:
        self.bandit = bandit
        self._is_ahead = ahead
        self._random, self.worths = random, WorthTable(bandit)
        # A random start, whatever the seed, keeps this process's serials apart from all others'.
        self._next_serial = secrets.randbits(61 if ahead else 63)
        self._next_assigned = secrets.randbits(61)
        self._reserved = np.zeros(0, np.int64)
        self._cap = Cap()
        self._scratch = picking.scratch_for(0, draws.workspace(random))

    @cached_property
    def ahead(self) -> "Selector":
        """Its twin for decisions that may never be served, and so use up none of this one's cap."""
        return Selector(self.bandit, self._random, ahead=True)

    @cached_property
    def stocked(self) -> StockedExposures:
        return StockedExposures()

    def _evidence(self, now: float) -> tuple[FittedPrior, Counts]:
        """Return what the posteriors are made of, having made room for any new arms."""
        bandit, arms = self.bandit, len(self.bandit.arms.table)
        if len(self._scratch.shortlist.places) < arms:
            self._reserved = grown(self._reserved, arms)
            self._cap.owed = grown(self._cap.owed, arms)
            self._scratch = picking.scratch_for(arms, self._scratch.space)
        grid, origins, age = bandit.cells.grid, bandit.cells.origins, bandit.revisions.age(now)
        counts = Counts(
            grid.index.slots, grid.index.keys, grid.extents, grid.columns, grid.values, origins, age
        )
        return bandit.priors.table(bandit.now.settings.prior), counts

    def shapes(
        self, buckets: Ints, lengths: Ints, arms: Ints, now: float, codes: Codes | None = None
    ) -> tuple[Floats, Floats]:
        """Return the α and β of some distinct arms in each bucket, as a draw would have them.

        Under `Features` they are for the contexts' `codes`, which all list the same arms, or else
        for one context with no values.
        """
        prior, counts = self._evidence(now)
        if (features := self.bandit.features) is not None:
            codes = features.sets.codes({}, {}, 1) if codes is None else codes
            arms = arms[: len(arms) // len(codes)]
            alphas, betas = features.estimator.shapes(features.sets.layout, codes, arms, counts.age)
            return alphas.ravel(), betas.ravel()
        return shapes_of(buckets, lengths, arms, self._scratch.shortlist, prior, counts)

    def eligible(self, request: Request, now: float) -> tuple[Lists, Lists]:
        """Return the arms offered and those still to be excluded. Refuses too large a request."""
        bandit, candidates, excluded = self.bandit, request.candidates, request.excluded
        if candidates is None:
            offered = Lists(bandit.arms.young(bandit.settings, now), NO_INTS)
        else:
            table, age = bandit.arms.table, bandit.settings.max_arm_age or np.inf
            offered = Lists(_only_active(candidates.arms, table, age, now), candidates.bounds)
        if len(excluded.arms) and not len(excluded.bounds):
            kept = np.where(np.isin(offered.arms, excluded.arms), NONE, offered.arms)
            offered, excluded = Lists(kept, offered.bounds), NO_LISTS
        rows, advice = len(request.buckets), "send fewer rows"
        count = len(offered.arms) * (1 if len(offered.bounds) else rows)
        limits.within("contexts", count, limits.DRAWS, "draws", advice, rows)
        count = rows * (request.top or 1)
        limits.within("contexts", count, limits.DECISIONS, "decisions", advice, rows)
        if request.codes is not None:
            listed = request.top is not None
            length = id_length(request.codes.shape[1] + listed * PLACEMENT_CODES)
            count = (count + rows * listed) * length
            limits.within(
                "contexts", count, limits.ID_CHARACTERS, "characters of ids", advice, rows
            )
        return offered, excluded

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
        offered, excluded = eligible or self.eligible(request, now)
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
                placing.take_second_draw(self._understudy().pick(asked, now, pause))
        probabilities = Probabilities(rows) if request.probabilities and not listed else None
        if request.assigned is None:
            picks, serial = self.pick(asked, now, pause, probabilities), self._next_serial
        else:
            picks, serial = picking.given(request.assigned), self._next_assigned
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

    def _understudy(self) -> "Selector":
        """One that picks as this would now, but uses up none of its cap or exposures."""
        other, settings = copy(self), self.bandit.settings
        if settings.max_arm_share < 1 or settings.graduate_after:
            other._reserved, other._cap = self._reserved.copy(), self._cap.copy()
        return other

    def pick(
        self,
        rows: Rows,
        now: float,
        pause: Callable[[], None] = lambda: None,
        probabilities: Probabilities | None = None,
    ) -> Ints:
        """Choose the arms, a step at a time, and return the table of picks. `pause` may raise."""
        settings, count = self.bandit.now.settings, len(rows.buckets)
        limit, share, cap = settings.graduate_after or 0, settings.max_arm_share, self._cap
        if share < 1:
            cap.rebase()
        features = self.bandit.features
        layout = None if features is None else features.sets.layout  # the codes', pause or no
        picks, row = np.zeros((4, count * rows.top), np.int64), 0
        is_classed = False  # whether the classes of values have taken the place of the buckets
        while row < count and rows.top:
            if row:
                try:
                    pause()
                except BaseException:
                    if limit:
                        np.subtract.at(self._reserved, _picked_arms(picks, rows.top), 1)
                    raise
            prior, counts = self._evidence(now)
            arms, debts = self.bandit.arms.table, (cap.paid, cap.owed, cap.charges, cap.charged)
            quotas = Quotas(arms, limit, self._reserved, share, *debts)
            beliefs, worths = None, self.worths.at(counts.age)
            if features is not None and layout is not None:
                beliefs = features.estimator.beliefs(layout, counts.age)
                if worths is not NO_WORTHS and not is_classed:
                    keys, is_classed = self.worths.keys(layout, rows.codes, counts.age), True
                    rows = rows._replace(buckets=keys)
            kept = NO_CONTESTS if probabilities is None else room_for_step(len(arms))
            first = row
            row = pick_rows(
                row, rows, prior, counts, beliefs, worths, quotas, self._scratch, picks, kept
            )
            if probabilities is not None:
                contexts = rows.buckets if features is None else rows.codes
                recent = cap.recent_debts(kept, contexts[first:row], share)
                probabilities.take_step(slice(first, row), picks[ARM, first:row], kept, recent)
        return picks

    def release(self, selection: Selection) -> None:
        """Stop holding back a selection's exposures: the fold has counted them, or never will."""
        arms = selection.decisions["arm"]
        np.subtract.at(self._reserved, arms[arms != NONE], 1)


def _picked_arms(picks: Ints, top: int) -> Ints:
    filled = np.arange(top) < picks[LISTED, ::top, None]
    return np.asarray(picks[ARM, filled.ravel()])


@kernel
def _only_active(numbers: Ints, arms: Records, max_age: float, now: float) -> Ints:
    kept = np.full(len(numbers), NONE)
    for i, number in enumerate(numbers):
        active = number >= 0 and arms[number].state == ArmState.ACTIVE.value
        if active and now < arms[number].added_at + max_age:
            kept[i] = number
    return kept
