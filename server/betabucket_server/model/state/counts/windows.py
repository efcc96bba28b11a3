"""Outcomes that wait for their attribution windows, summed by closing time and cell."""

import math
from dataclasses import dataclass, field

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.grid import Grid, Layout, Piece
from betabucket_server.model.arrays.types import NO_FLOATS, Flags, Float32s, Floats, Ints
from betabucket_server.model.format.snapshots import Snapshot
from betabucket_server.model.pausing import give_way
from betabucket_server.model.state.counts.discounts import add_discounts, discounts_in
from betabucket_server.model.state.counts.weighed_grid import Credits

_LAYOUT = Layout(planes=2, notes=1)  # trials and successes; fractions


@dataclass
class Slice:
    """What closes at one time. It is released a piece at a time, so that nothing waits long."""

    grid: Grid = field(default_factory=lambda: Grid(_LAYOUT))
    released_rows: int = 0
    discounts: Grid | None = None  # of the cells that have any

    def release(self, cells: int) -> Piece:
        piece = self.grid.copy_rows(self.grid.next_rows(self.released_rows, cells))
        self.released_rows += len(piece.keys)
        return piece

    @property
    def is_spent(self) -> bool:
        return self.released_rows == self.grid.index.count


class Windows:
    def __init__(self, snapshot: Snapshot) -> None:
        self.slices = {
            closes_at: Slice(snapshot.grid(f"window-{i}", _LAYOUT), released_rows)
            for i, (closes_at, released_rows) in enumerate(snapshot.core.slices)
        }
        for i, waiting in enumerate(self.slices.values()):
            if f"discounts-{i}" in snapshot.payloads:
                waiting.discounts = snapshot.grid(f"discounts-{i}", 1)

    def grids(self) -> dict[str, Grid]:
        """By their names in a snapshot."""
        return {
            f"{kind}-{i}": grid
            for i, waiting in enumerate(self.slices.values())
            for kind, grid in (("window", waiting.grid), ("discounts", waiting.discounts))
            if grid is not None
        }

    def next_close(self) -> float:
        return min(self.slices, default=math.inf)

    def hold(self, credits: Credits, windowed: Flags, now: float) -> Flags:
        """Keep the credits that must wait, and say which those are.

        A credit whose window has closed still waits if its cell has not been released: a reward
        must not get ahead of its trial.
        """
        held = np.zeros(len(windowed), np.bool_)
        windowed = windowed & (credits.times >= min(self.next_close(), now))
        for closes_at in _distinct(credits.times, windowed).tolist():
            rows = np.flatnonzero(windowed & (credits.times == closes_at))
            if closes_at > now and closes_at not in self.slices:
                self.slices[closes_at] = Slice()
            if (waiting := self.slices.get(closes_at)) is None:
                continue
            if closes_at <= now:
                rows = rows[waiting.grid.index.find(credits.keys[rows]) >= waiting.released_rows]
            _, places = waiting.grid.reserve(credits.keys[rows], credits.columns[rows], give_way)
            _add(waiting.grid.values, waiting.grid.notes, places, credits, rows)
            if len(credits.discounts):
                waiting.discounts = waiting.discounts or Grid(1)
                add_discounts(waiting.discounts, credits.only(rows))
            held[rows] = True
        return held

    def release(self, cells: int) -> Credits:
        """Give up about so many cells of the slice that closes first."""
        closes_at = self.next_close()
        waiting = self.slices[closes_at]
        piece = waiting.release(cells)
        if waiting.is_spent:
            del self.slices[closes_at]
        times = np.full(len(piece.columns), closes_at)
        amounts = *piece.values, piece.notes[:, 0].astype(np.float64)
        keys, columns = piece.cell_keys(), piece.columns.astype(np.int64)
        discounts = (
            NO_FLOATS
            if waiting.discounts is None
            else discounts_in(waiting.discounts, keys, columns)
        )
        return Credits(keys, columns, times, *amounts)._replace(discounts=discounts)

    def forget_arms(self, arms: Ints) -> None:
        for grid in self.grids().values():
            grid.drop_columns(arms, give_way)

    def forget_keys(self, keys: Ints) -> None:
        for grid in self.grids().values():
            grid.drop_rows(grid.rows_of(keys))


@kernel
def _distinct(times: Floats, wanted: Flags) -> Floats:
    """A batch spans few slices, so a search of those found so far beats a sort."""
    found = np.empty(len(times))
    count = 0
    for i in range(len(times)):
        known = count - 1
        while known >= 0 and found[known] != times[i]:
            known -= 1
        if wanted[i] and known < 0:
            found[count] = times[i]
            count += 1
    return found[:count]


@kernel
def _add(values: Floats, notes: Float32s, places: Ints, credits: Credits, rows: Ints) -> None:
    for i in range(len(rows)):
        values[0, places[i]] += credits.trials[rows[i]]
        if credits.successes[rows[i]] or credits.fractions[rows[i]]:  # Most spare two cache misses.
            values[1, places[i]] += credits.successes[rows[i]]
            notes[places[i], 0] += credits.fractions[rows[i]]
