"""A grid of trials and successes that decay, and are divided into periods."""

import math
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.decay import weight_at, weights_at
from betabucket_server.model.arrays.extents import LENGTH, START
from betabucket_server.model.arrays.grid import Grid, Piece
from betabucket_server.model.arrays.types import (
    NO_FLOATS,
    Flags,
    Float32s,
    Floats,
    Ints,
    Records,
    grown,
)
from betabucket_server.model.pausing import give_way
from betabucket_server.model.state.counts import periods
from betabucket_server.model.state.counts.periods import Source
from betabucket_server.model.state.counts.planes import (
    TALLY_COLUMN,
    TRIALS,
    VARIANCE,
    WEIGHED,
    WEIGHED_SUCCESSES,
    WEIGHED_TRIALS,
)
from betabucket_server.model.state.revisions import Revisions, age_at

_LONGEST_LEAD = 32  # half-lives between a bucket's origin and its newest evidence
_SLIGHT_SHARE = 0.01  # of a bucket's evidence
_LEAST_WEIGHT = _LEAST_VARIANCE = 1e-30


class Credits(NamedTuple):
    """Amounts to add to cells, and the time from which each decays."""

    keys: Ints
    columns: Ints
    times: Floats
    trials: Floats
    successes: Floats
    fractions: Floats  # Σ r·(1 − r) over the rewards, where they are known one by one
    # What position weights take off the trials as evidence: Σ (1 − weight)·(1 − r). Empty for none.
    discounts: Floats = NO_FLOATS

    def only(self, rows: Flags | Ints) -> "Credits":
        return Credits._make([column[rows] if len(column) else column for column in self])

    def negated(self) -> "Credits":
        return self._replace(
            trials=-self.trials,
            successes=-self.successes,
            fractions=-self.fractions,
            discounts=-self.discounts,
        )


class _Arrays(NamedTuple):
    extents: Ints
    values: Floats
    notes: Float32s
    periods: Records
    origins: Floats


class WeighedGrid:
    def __init__(self, grid: Grid, origins: Floats, revisions: Revisions) -> None:
        self.grid, self.origins, self._revisions = grid, origins, revisions

    def learn(self, credits: Credits, now: float, source: Source = Source.DECISIONS) -> Ints:
        """Return the place of each credit's cell."""
        rows, places = self._reserve(credits)
        grid, revisions = self.grid, self._revisions.table
        arrays = _Arrays(grid.extents, grid.values, grid.notes, grid.headers, self.origins)
        _learn(arrays, rows, places, credits, revisions, now, source.value)
        return places

    def unlearn(self, credits: Credits, aged_by: Revisions) -> None:
        """Take back recorded outcomes.

        Closed periods have been merged, and cannot give back what each of these was worth. So a
        bucket that loses more than a slight share has all that is left as one period.
        """
        rows, places = self._reserve(credits)
        grid, touched = self.grid, np.unique(rows)
        before = self._evidence_by_row(touched)
        arrays = _Arrays(grid.extents, grid.values, grid.notes, grid.headers, self.origins)
        source = Source.UNTIMED_HISTORY.value
        _learn(arrays, rows, places, credits.negated(), aged_by.table, math.inf, source)
        emptied = places[grid.values[TRIALS, places] == 0]
        grid.values[WEIGHED, emptied] = grid.notes[emptied] = 0  # of what rounding leaves
        changed = touched[self._evidence_by_row(touched) <= (1 - _SLIGHT_SHARE) * before]
        grid.headers[changed] = 0
        for start, length in grid.extents[changed][:, [START, LENGTH]].tolist():
            grid.notes[start : start + length, :VARIANCE] = 0

    def _evidence_by_row(self, rows: Ints) -> Floats:
        piece = self.grid.copy_rows(rows)
        owners = np.repeat(np.arange(len(rows)), piece.lengths)
        return np.bincount(owners, piece.values[WEIGHED_TRIALS], len(rows)).astype(np.float64)

    def _reserve(self, credits: Credits) -> tuple[Ints, Ints]:
        rows, places = self.grid.reserve(credits.keys, credits.columns, give_way)
        self.origins = grown(self.origins, self.grid.index.count)
        return rows, places

    def copy_decayed(self, rows: Ints, age: float) -> Piece:
        """Copy rows of the grid, with their evidence as it weighs at `age`."""
        piece, by_row = self.grid.copy_rows(rows), weights_at(age, self.origins[rows])
        if (by_row != 1).any():
            by_cell = np.repeat(by_row, piece.lengths)
            piece.values[WEIGHED] *= by_cell
            piece.notes[:, :VARIANCE] *= by_cell[:, None]
            piece.headers["late_excess"] *= by_row
        return piece


@kernel
def _learn(
    arrays: _Arrays,
    rows: Ints,
    places: Ints,
    credits: Credits,
    revisions: Records,
    now: float,
    source: int,
) -> None:
    """Take the credits a run at a time: those that follow one another and are no later."""
    extents, values, notes, headers, _ = arrays
    weights, first = np.empty(len(rows)), 0
    while first < len(rows):
        end = first
        while end < len(rows) and credits.times[end] <= credits.times[first]:
            weights[end] = age_at(revisions, min(credits.times[end], now))
            _move_origin(arrays, rows[end], weights[end])
            end += 1
        for i in range(first, end):
            weights[i] = weight_at(arrays.origins[rows[i]], weights[i])
            if credits.columns[i] < TALLY_COLUMN and credits.trials[i] >= 0:
                trials, successes = _discounted_trials(credits, i), credits.successes[i]
                period, time = headers[rows[i]], min(credits.times[i], now)
                unit = max(weights[i], _LEAST_WEIGHT)
                periods.watch(period, values, notes, places[i], time, trials, successes, unit)
        for i in range(first, end):
            row, cell, weight = rows[i], places[i], weights[i]
            trials, successes = _discounted_trials(credits, i), credits.successes[i]
            if credits.columns[i] < TALLY_COLUMN:
                period, time = headers[row], min(credits.times[i], now)
                start, length = extents[row, START], extents[row, LENGTH]
                unit = max(weight, _LEAST_WEIGHT)
                if credits.trials[i] < 0:
                    periods.exclude(period, values, notes, cell, time, -trials, -successes, weight)
                else:
                    if periods.is_over(period, time, now, source, length, unit):
                        periods.begin(period, values, notes, start, start + length, time, unit)
                    periods.include(
                        period, values, notes, cell, time, source, trials, successes, weight
                    )
            if credits.fractions[i] != 0 or notes[cell, VARIANCE] != 0:
                squares = weight * (successes - credits.fractions[i])
                _add_squares(values, notes, cell, weight * trials, weight * successes, squares)
            _add(values, WEIGHED_TRIALS, cell, weight * trials, weight * successes)
            _add(values, TRIALS, cell, credits.trials[i], successes)
        first = end


@inlined
def _discounted_trials(credits: Credits, i: int) -> float:
    return float(credits.trials[i] - (credits.discounts[i] if len(credits.discounts) else 0.0))


@inlined
def _move_origin(arrays: _Arrays, row: int, age: float) -> None:
    """Bring a bucket's origin up to `age`, if its weights would otherwise grow too large."""
    extents, values, notes, headers, origins = arrays
    if age - origins[row] <= _LONGEST_LEAD:
        return
    factor, period = weight_at(age, origins[row]), headers[row]
    for cell in range(extents[row, START], extents[row, START] + extents[row, LENGTH]):
        values[WEIGHED_TRIALS, cell] *= factor
        values[WEIGHED_SUCCESSES, cell] *= factor
        for note in range(VARIANCE):
            notes[cell, note] *= factor
    period.trials *= factor
    period.successes *= factor
    period.late_excess *= factor
    origins[row] = age


@inlined
def _add_squares(
    values: Floats, notes: Float32s, cell: int, trials: float, successes: float, squares: float
) -> None:
    """Update the variance of a cell's rewards, Σr²/n − (Σr/n)², before its counts are."""
    n, s = values[WEIGHED_TRIALS, cell], values[WEIGHED_SUCCESSES, cell]
    if n + trials > 0:
        variance = np.float64(notes[cell, VARIANCE])
        squares += n * variance + s * s / n if variance and n > 0 else s
        mean = (s + successes) / (n + trials)
        notes[cell, VARIANCE] = max(squares / (n + trials) - mean * mean, _LEAST_VARIANCE)


@inlined
def _add(values: Floats, plane: int, place: int, trials: float, successes: float) -> None:
    """Add to a plane of trials and the plane of successes after it. Rounding cannot cross them."""
    values[plane, place] = max(values[plane, place] + trials, 0.0)
    successes = max(values[plane + 1, place] + successes, 0.0)
    values[plane + 1, place] = min(successes, values[plane, place])
