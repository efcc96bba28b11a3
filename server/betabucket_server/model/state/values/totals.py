"""The total of each decision that has had one, kept until its id can no longer be updated.

The total that occurred last stands, and of two at the same time the larger. So they may arrive in
any order, any number of times. One from after the attribution window counts up to the last from
within it, so the last of each kind is kept.
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.grid import Grid, Layout
from betabucket_server.model.arrays.index import FREE
from betabucket_server.model.arrays.types import Bytes, Floats, Ints, Records
from betabucket_server.model.pausing import give_way
from betabucket_server.model.state.decisions.ledger import serial_cells
from betabucket_server.model.state.decisions.ledger_bits import Status
from betabucket_server.model.state.values.sums import amounts_of

# A row has consecutive serials, and its header is their last deadline.
# A cell whose OCCURRED_AT is 0 has no total. Every change is booked when the first total was.
# TOTAL is what counts: the TIMELY one of OCCURRED_AT, or the LATE one of LATE_AT if that is less.
REWARD, TOTAL, BOOKED_AT, TIMELY, OCCURRED_AT, LATE, LATE_AT = range(7)
LAYOUT = Layout(planes=7, header=np.dtype(np.float64))


class Reports(NamedTuple):
    """The rows of an update, and what the ledger made of them."""

    rewards: Floats
    totals: Floats  # NaN for none
    totals_at: Floats  # the times that put them in order
    occurred_at: Floats  # those that are held against a window
    earlier_rewards: Floats  # each decision's highest before the update
    statuses: Bytes


class Changes(NamedTuple):
    """What some decisions add to their cells."""

    rows: Ints
    amounts: Floats
    booked_at: Floats


class DecisionTotals:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid

    def report(
        self, decisions: Records, reports: Reports, revisions: Records, now: float
    ) -> Changes:
        """Take the rows in order, and amend their statuses."""
        keys, columns = serial_cells(decisions)
        known = (decisions["tag"] != 0) & (reports.statuses != Status.UNKNOWN)
        rewarded = (reports.rewards > 0) | (reports.earlier_rewards > 0)
        stored = self.grid.find(keys, columns) >= 0
        wanted = known & (stored | (rewarded & ~np.isnan(reports.totals)))
        rows, _ = self.grid.reserve(keys[wanted], columns[wanted], give_way)
        np.maximum.at(self.grid.headers, rows, decisions["deadline"][wanted])
        places = np.where(known, self.grid.find(keys, columns), -1)
        before, after = _report(self.grid.values, places, decisions, reports, revisions, now)
        rows = np.flatnonzero((before != after).any(axis=0))
        amounts = amounts_of(*after[:, rows]) - amounts_of(*before[:, rows])
        return Changes(rows, amounts, self.grid.values[BOOKED_AT, places[rows]])

    def standing(self, decisions: Records) -> Floats:
        """Each decision's total, or NaN."""
        totals = np.full(len(decisions), np.nan)
        if self.grid.size:
            places = self.grid.find(*serial_cells(decisions))
            cells = self.grid.values[:, places[places >= 0]]
            totals[places >= 0] = np.where(cells[OCCURRED_AT] > 0, cells[TOTAL], np.nan)
        return totals

    def erase(self, decisions: Records) -> Changes:
        keys, columns = serial_cells(decisions)
        places = np.where(decisions["tag"] != 0, self.grid.find(keys, columns), -1)
        distinct, firsts = np.unique(places, return_index=True)
        rows = firsts[distinct >= 0]
        _, places = self.grid.reserve(keys[rows], columns[rows])
        cells = self.grid.values[:, places]
        self.grid.values[:, places] = 0
        counted = np.where(cells[OCCURRED_AT] > 0, cells[REWARD], 0)
        return Changes(rows, -amounts_of(counted, cells[TOTAL]), cells[BOOKED_AT])

    def expire(self, now: float) -> None:
        count = self.grid.index.count
        expired = (self.grid.index.keys[:count] != FREE) & (self.grid.headers[:count] < now)
        self.grid.drop_rows(np.flatnonzero(expired))


@kernel
def _report(
    cells: Floats,
    places: Ints,
    decisions: Records,
    reports: Reports,
    revisions: Records,
    now: float,
) -> tuple[Floats, Floats]:
    """Return the [reward, total] at which each row's decision counted before it, and after."""
    before, after = np.zeros((2, len(places))), np.zeros((2, len(places)))
    for i in range(len(places)):
        cell = places[i]
        if cell < 0:
            continue
        had_total, standing = cells[OCCURRED_AT, cell] > 0, cells[TOTAL, cell]
        if had_total:
            before[REWARD, i], before[TOTAL, i] = cells[REWARD, cell], standing
        applied = reports.rewards[i] if reports.statuses[i] == Status.APPLIED.value else 0.0
        cells[REWARD, cell] = max(cells[REWARD, cell], reports.earlier_rewards[i], applied)

        total, time, decision = reports.totals[i], reports.totals_at[i], decisions[i]
        if not np.isnan(total) and (time, total) > (cells[OCCURRED_AT, cell], cells[TIMELY, cell]):
            window = revisions[decision.revision].window
            is_late = window > 0 and min(reports.occurred_at[i], now) > decision.time + window
            if is_late and max(cells[REWARD, cell], reports.rewards[i]) > 0:  # or it is a miss
                if (time, total) > (cells[LATE_AT, cell], cells[LATE, cell]):
                    cells[LATE_AT, cell], cells[LATE, cell] = time, total
                is_taken = had_total and total <= cells[TIMELY, cell]
            elif cells[REWARD, cell] > 0:
                cells[OCCURRED_AT, cell], cells[TIMELY, cell], is_taken = time, total, True
                if not had_total:
                    cells[BOOKED_AT, cell] = max(now, decision.closes_at)
            else:
                continue
            last = LATE if cells[LATE_AT, cell] > cells[OCCURRED_AT, cell] else TIMELY
            cells[TOTAL, cell] = min(cells[TIMELY, cell], cells[last, cell])
            if not is_taken:
                reports.statuses[i] = Status.LATE.value
            elif not had_total or cells[TOTAL, cell] != standing:
                reports.statuses[i] = Status.APPLIED.value
        if cells[OCCURRED_AT, cell] > 0:
            after[REWARD, i], after[TOTAL, i] = cells[REWARD, cell], cells[TOTAL, cell]
    return before, after
