"""One process's way of selecting from a bandit: its draws, its serials and its cap.

None of this is stored, and selecting leaves the bandit as it was.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from betabucket_server.model import draws, events, limits
from betabucket_server.model.arms import ArmState
from betabucket_server.model.arrays import (
    NO_INTS,
    Bytes,
    Flags,
    Floats,
    Ints,
    Records,
    grown,
    kernel,
)
from betabucket_server.model.bandit import Bandit
from betabucket_server.model.decisions import DECISION, GROUPS, NONE, seal
from betabucket_server.model.fitted import FittedPrior
from betabucket_server.model.picking import Bench, Lists, Picks, Quotas, Rows, pick_rows
from betabucket_server.model.sides import sides_of
from betabucket_server.model.staging import UNLISTED, Evidence, Shortlist, shapes_of

NO_LISTS = Lists(NO_INTS, NO_INTS)
_ALL_EXPLORED: Flags = np.empty(0, np.bool_)


@dataclass(slots=True)
class Request:
    """A batch, by number. Arms and buckets that have no number are -1."""

    buckets: Ints
    candidates: Lists | None = None
    excluded: Lists = NO_LISTS
    units: list[str] | None = None
    top: int | None = None  # set for lists
    floors: Floats | None = None  # the rate that a row's draws must pass


@dataclass(slots=True)
class Selection:
    """The decisions row by row, then, for lists, a page for each row."""

    decisions: Records
    ids: Bytes
    lengths: Ints | None  # of the lists
    ranks: Ints  # of the decisions' draws, if floors were given
    over_cap: Ints  # indexes of decisions
    control_rows: Ints
    unbacked: Ints  # indexes of decisions whose ids are void, their bucket having no number
    arm_names: Records  # by number, as they were when it began
    as_of: int
    reserved: bool  # whether `Selector.release` is owed

    def shown(self, request_id: str) -> events.Shown:
        """The event that counts it as issued. It needs at least one row."""
        decisions, first = self.decisions, self.decisions[0]
        return events.Shown(
            time=float(first["time"]),
            request_id=request_id,
            as_of=self.as_of,
            revision=int(first["revision"]),
            first_serial=int(first["serial"]),
            buckets=decisions["bucket"].astype(np.int32),
            arms=decisions["arm"].copy(),
            tallies=(decisions["tally"] + 1).astype(np.uint8),
            lengths=None if self.lengths is None else self.lengths.astype(np.int32),
        )


class Selector:
    """Guard it with the bandit's lock."""

    def __init__(self, bandit: Bandit, random: np.random.Generator) -> None:
        self.bandit = bandit
        self._random = random
        self._space = draws.workspace(random)
        # A random start, whatever the seed, keeps this process's serials apart from all others'.
        self._next_serial = secrets.randbits(63)
        self._reserved = np.zeros(0, np.int64)
        self._paid, self._owed = np.zeros(1), np.zeros(0)
        self._make_room()

    def _make_room(self) -> None:
        arms = len(self.bandit.arms.table)
        self._reserved, self._owed = grown(self._reserved, arms), grown(self._owed, arms)
        places = np.full(arms, UNLISTED, np.int32)
        self._shortlist = Shortlist(np.empty(arms, np.int32), np.empty((4, arms)), places)
        cells = arms + draws.BLOCK
        ranks, ends = np.empty(cells, np.int64), np.empty(draws.BLOCK, np.int64)
        bench = Bench(np.empty(cells), np.empty(cells), ranks, np.empty(cells, np.int32), ends)
        self._scratch = self._shortlist, bench, self._space

    def _beliefs(self, now: float) -> tuple[FittedPrior, Evidence, float]:
        bandit = self.bandit
        if len(self._shortlist.places) < len(bandit.arms.table):
            self._make_room()
        grid = bandit.cells.grid
        evidence = Evidence(grid.runs, grid.columns, grid.values, bandit.cells.origins)
        return bandit.priors.table(bandit.settings.prior), evidence, bandit.revisions.age(now)

    def shapes(self, buckets: Ints, lengths: Ints, arms: Ints, now: float) -> tuple[Floats, Floats]:
        """Return the α and β of some distinct arms in each bucket, as a draw would have them."""
        beliefs = self._beliefs(now)
        rows = self.bandit.cells.grid.index.find(buckets)
        return shapes_of(rows, lengths, arms, self._shortlist, beliefs)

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
        rows = len(request.buckets)
        count = len(offered.arms) * (1 if len(offered.bounds) else rows)
        limits.within("contexts", count, limits.DRAWS, "draws", "send fewer rows", rows)
        count = rows * (request.top or 1)
        limits.within("contexts", count, limits.DECISIONS, "decisions", "send fewer rows", rows)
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
        explored, tallies, control_rows = _ALL_EXPLORED, NO_INTS, NO_INTS
        if settings.exploration_ratio < 1:
            salt, ratio = bandit.definition.salt, settings.exploration_ratio
            explored, groups = sides_of(request.units, rows, salt, ratio, self._random)
            tallies, control_rows = groups + GROUPS * ~explored, np.flatnonzero(~explored)

        top = 1 if request.top is None else request.top
        floors = NO_INTS if request.floors is None else draws.ranks_of(request.floors)
        asked = Rows(offered, excluded, explored, floors, top)
        picks = _no_picks(rows, top)
        if self._paid[0] > 1e6:  # Keep the sums small, and so exact enough.
            self._owed -= self._paid[0]
            self._paid[0] = 0
        limit, share, row = settings.graduate_after or 0, settings.max_arm_share, 0
        while row < rows:
            if row:
                pause()
            beliefs = self._beliefs(now)
            quotas = Quotas(bandit.arms.table, limit, self._reserved, share, self._paid, self._owed)
            grid_rows = bandit.cells.grid.index.find(buckets)
            row = pick_rows(row, grid_rows, asked, beliefs, quotas, self._scratch, picks)

        listed = request.top is not None
        decisions, ranks, over_cap, unbacked = _decide(
            picks, top, listed, buckets, tallies, self._next_serial, now, revision
        )
        self._next_serial += len(decisions)
        bandit.outcomes.identify(decisions, as_of)
        ids = seal(decisions, bandit.definition.secret)
        lengths = picks.lengths if listed else None
        return Selection(
            decisions,
            ids,
            lengths,
            ranks,
            over_cap,
            control_rows,
            unbacked,
            names,
            as_of,
            limit > 0,
        )

    def release(self, selection: Selection) -> None:
        """Stop holding back a selection's exposures: the fold has counted them, or never will."""
        arms = selection.decisions["arm"]
        np.subtract.at(self._reserved, arms[arms != NONE], 1)


def _no_picks(rows: int, top: int) -> Picks:
    places = rows * top
    arms, ranks = np.empty(places, np.int64), np.zeros(places, np.int64)
    return Picks(np.zeros(rows, np.int64), arms, ranks, np.zeros(places, np.bool_))


@kernel
def _only_active(numbers: Ints, arms: Records, max_age: float, now: float) -> Ints:
    kept = np.full(len(numbers), NONE)
    for i, number in enumerate(numbers):
        active = number >= 0 and arms[number].state == ArmState.ACTIVE.value
        if active and now < arms[number].added_at + max_age:
            kept[i] = number
    return kept


@kernel
def _decide(
    picks: Picks,
    top: int,
    listed: bool,
    buckets: Ints,
    tallies: Ints,
    first_serial: int,
    now: float,
    revision: int,
) -> tuple[Records, Ints, Ints, Ints]:
    """Return a selection's decisions, ranks, over_cap and unbacked."""
    rows = len(buckets)
    decisions = np.empty(rows + (picks.lengths.sum() if listed else 0), DECISION)
    ranks, over_cap, unbacked = np.empty((3, len(decisions)), np.int64)
    count = breaches = voids = 0
    for row in range(rows):
        # A single decision stands for its request; a list has a page that does.
        request = decisions[len(decisions) - rows + row]
        request.bucket, request.arm = buckets[row], NONE
        request.tally = tallies[row] if len(tallies) else NONE
        for place in range(row * top, row * top + picks.lengths[row]):
            index = count if listed else row
            if listed:
                decisions[index].bucket, decisions[index].tally = buckets[row], NONE
            decisions[index].arm = picks.arms[place]
            ranks[count], over_cap[breaches] = picks.ranks[place], index
            count += 1
            breaches += picks.over_cap[place]
    for i in range(len(decisions)):
        decisions[i].serial, decisions[i].time = first_serial + i, now
        decisions[i].revision = revision
        unbacked[voids] = i
        voids += decisions[i].bucket == NONE
    return decisions, ranks[:count], over_cap[:breaches], unbacked[:voids]
