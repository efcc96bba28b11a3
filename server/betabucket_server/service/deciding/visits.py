"""A select under `sticky_for`: units that hold a decision get it again, and the others get one.

It goes in rounds. Each draws once for every unit that lacks a decision, and writes those down.
A unit's further rows, and one for which the fold found that another call came first, are then
answered in the next round, as units that return.

A unit that returns writes nothing, unless its decision was withdrawn or still could be. Then this
call claims it too, so that it counts whatever becomes of the call that made it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from betabucket_server.model.arrays.types import (
    Bytes,
    Flags,
    Int32s,
    Ints,
    Records,
    Words,
    distinct,
)
from betabucket_server.model.choosing.picking import Lists
from betabucket_server.model.choosing.picks import OVER_CAP
from betabucket_server.model.choosing.probability.probabilities import Probabilities
from betabucket_server.model.choosing.request import Request
from betabucket_server.model.choosing.selection import Selection
from betabucket_server.model.format import events
from betabucket_server.model.format.decisions import DECISION, GROUPS, NONE
from betabucket_server.model.format.ids import BODY_LENGTH, widened
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.model.state.decisions.outcomes import WITHDRAWAL_TIME
from betabucket_server.model.state.decisions.units import unit_keys
from betabucket_server.service.columns import Located

Eligible = tuple[Lists, Lists]  # the arms offered, and those excluded

# Only a unit whose rows have many different candidates needs more. Its last rows do not stick.
_ROUNDS = 6


class Visits:
    """A round is `narrow`, a select, `event`, and `settle`."""

    def __init__(self, units: list[str], secret: Words) -> None:
        self._keys, rows = unit_keys(units, secret), len(units)
        self._rounds = 0
        self._unanswered = np.ones(rows, np.bool_)
        self._decisions, self._picks = np.zeros(rows, DECISION), np.zeros((4, rows), np.int64)
        self._ids = np.zeros((rows, BODY_LENGTH), np.uint8)
        self._replaced = np.zeros(rows, np.uint64)  # the serial that each row's unit was seen with
        self._claims = np.zeros(rows, np.bool_)  # It returns to a decision that it must claim.
        self._probabilities = Probabilities(rows)
        self.drawn_for = np.zeros(rows, np.bool_)  # The row's decision was made in this call.
        self._moved: dict[int, tuple[int, str]] = {}  # rows that return in another bucket

    @property
    def are_answered(self) -> bool:
        return not self._unanswered.any()

    def narrow(
        self, bandit: Bandit, located: Located, request: Request, eligible: Eligible, now: float
    ) -> tuple[Located, Request, Eligible]:
        """Answer the units that return, and give the rows that need a draw. Hold the lock."""
        self._located, self._counts = located, bandit.settings.counts_when_issued
        self._as_of = bandit.now.sequence
        self._recall(bandit, located, eligible, now)
        rows = np.flatnonzero(self._unanswered)
        if self._rounds == _ROUNDS - 1:
            self._keys[rows] = NONE
        keys = self._keys[rows]
        if len(distinct(keys)) < len(keys):
            is_first = keys == NONE
            is_first[np.unique(keys, return_index=True)[1]] = True
            rows = rows[is_first]
        self._drawn = rows
        if len(rows) == len(self._keys):
            return located, request, eligible

        def some(column: Sequence[str] | None) -> list[str] | None:
            return None if column is None else list(map(column.__getitem__, rows.tolist()))

        codes = None if located.codes is None else located.codes[rows]
        located = Located(located.numbers[rows], some(located.segments), codes)
        request = replace(request, buckets=located.numbers, units=some(request.units), codes=codes)
        return located, request, (_only(eligible[0], rows), _only(eligible[1], rows))

    def _recall(self, bandit: Bandit, located: Located, eligible: Eligible, now: float) -> None:
        outcomes, settings, rows = bandit.outcomes, bandit.settings, self._unanswered.nonzero()[0]
        ids = outcomes.units.find(self._keys[rows])
        if not len(found := ids[:, 0].nonzero()[0]):
            return
        rows, ids = rows[found], ids.take(found, axis=0)
        held, _codes = outcomes.decisions_of(ids, bandit.now.sequence)
        self._replaced[rows] = held["serial"]
        shown, retracted = outcomes.ledger.standing(held)
        terms = np.minimum(bandit.revisions.sticky_for[held["revision"]], settings.sticky_for or 0)
        in_control = (held["arm"] == NONE) & (settings.exploration_ratio < 1)
        offered, excluded = (_has(lists, rows, held["arm"]) for lists in eligible)
        holds = (held["tag"] != 0) & ~retracted & (now < held["time"] + terms)
        holds &= in_control | (offered & ~excluded)
        counted = bandit.revisions.table["counts_when_issued"][held["revision"]] != 0
        self._claims[rows] |= holds & counted & (~shown | (now < held["time"] + WITHDRAWAL_TIME))
        self._answer(rows, held, ids, holds)
        moved = holds & (held["bucket"] != located.numbers[rows])
        for row, bucket in zip(rows[moved].tolist(), held["bucket"][moved].tolist(), strict=True):
            name = "" if bandit.segments is None else bandit.segments.names[bucket]
            self._moved[row] = bucket, name

    def event(self, selection: Selection, request_id: str, now: float) -> events.Stuck | None:
        """What the round must write, if anything: its new decisions, then those that it claims."""
        decisions, claimed = selection.decisions, self._claims.nonzero()[0]
        # A row that found no eligible arm leaves its unit as it was.
        is_decided = (decisions["arm"] != NONE) | (decisions["tally"] >= GROUPS)
        units = np.where(is_decided & (decisions["tag"] != 0), self._keys[self._drawn], NONE)
        self._written = (units != NONE) | self._counts
        if not (self._written.any() or len(claimed)):
            return None
        rows, ids = self._drawn, selection.ids
        if selection.unbacked_count:
            ids = ids * (decisions["tag"] != 0)[:, None]
        if len(claimed):
            rows = np.append(rows, claimed)
            units = np.append(units, np.full(len(claimed), NONE))
            width = max(ids.shape[1], self._ids.shape[1])
            ids = np.concatenate([widened(ids, width), widened(self._ids[claimed], width)])
        replaced, row_numbers = self._replaced[rows], rows.astype(np.int32)
        return events.Stuck(now, request_id, self._as_of, row_numbers, ids, units, replaced)

    def settle(self, selection: Selection, judged: Flags | None) -> None:
        """Take which of the event's rows stand: empty with no event, None if it was not written."""
        rows, self._rounds = self._drawn, self._rounds + 1
        stands = np.ones(len(rows), np.bool_)
        if judged is None:
            selection.void(self._written)
        elif len(judged):
            stands = judged[: len(rows)]
        self._picks[:, rows], self._claims[:] = selection.picks, False
        self._answer(rows, selection.decisions, selection.ids, stands)
        if selection.probabilities is not None:
            self.drawn_for[rows] = stands
            self._probabilities.put(rows[stands], selection.probabilities, stands)

    def _answer(self, rows: Ints, decisions: Records, ids: Bytes, which: Flags) -> None:
        if not which.all():
            rows, decisions, ids = rows[which], decisions[which], ids[which]
        self._unanswered[rows] = False
        if len(rows) == len(self._keys):
            self._decisions, self._ids = decisions, ids
        elif len(rows):
            self._ids = widened(self._ids, ids.shape[1])
            self._decisions[rows], self._ids[rows, : ids.shape[1]] = decisions, ids

    def joined(self, last: Selection) -> tuple[Selection, Located]:
        """All the rows' decisions. A unit that returns has the bucket of its first visit."""
        decisions, located = self._decisions, self._located
        selection = replace(
            last,
            decisions=decisions,
            ids=self._ids,
            over_cap_count=int(self._picks[OVER_CAP].sum()),
            unbacked_count=int(np.count_nonzero(decisions["bucket"] == NONE)),
            picks=self._picks,
            tallies=decisions["tally"].astype(np.int64),
            codes=located.codes,
            probabilities=last.probabilities and self._probabilities,
        )
        if self._moved:
            numbers, segments = located.numbers.copy(), list(located.segments or ())
            for row, (number, name) in self._moved.items():
                numbers[row] = number
                if segments:
                    segments[row] = name
            located = Located(numbers, segments or None)
        return selection, located


def _has(lists: Lists, rows: Ints, arms: Int32s) -> Flags:
    """Whether each row's list has its arm."""
    if not len(lists.arms):
        return np.zeros(len(rows), np.bool_)
    if not len(lists.bounds):
        listed = np.zeros(max(arms.max(), lists.arms.max()) + 2, np.bool_)
        listed[lists.arms], listed[NONE] = True, False
        return listed[arms]
    wanted = np.full(len(lists.bounds) - 1, NONE)
    wanted[rows] = arms
    owners = np.repeat(np.arange(len(wanted)), np.diff(lists.bounds))
    matches = (lists.arms == wanted[owners]) & (lists.arms != NONE)
    return np.bincount(owners[matches], minlength=len(wanted))[rows] > 0


def _only(lists: Lists, rows: Ints) -> Lists:
    """The lists of some rows, which are in order."""
    if not len(lists.bounds):
        return lists
    lengths = np.diff(lists.bounds)
    kept = np.repeat(np.isin(np.arange(len(lengths)), rows), lengths)
    return Lists(lists.arms[kept], np.concatenate([[0], np.cumsum(lengths[rows])]))
