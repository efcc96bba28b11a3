"""Counts that have times, and what they are worth for comparing arms.

To add up a day's hours would favour an arm that had more of its traffic when the base rate was
high. So a sum has an adjustment beside it, and the two together are its `Evidence`. What
position weights take off the trials is in the adjustment too.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.grid import Grid
from betabucket_server.model.arrays.types import NO_FLOATS, PIECE, Flags, Float32s, Floats, Ints
from betabucket_server.model.format.records import REVISION
from betabucket_server.model.state.counts.evidence import evidence_of
from betabucket_server.model.state.counts.periods import Source
from betabucket_server.model.state.counts.planes import LAYOUT, SUCCESSES, TRIALS, WEIGHED
from betabucket_server.model.state.counts.weighed_grid import Credits, WeighedGrid
from betabucket_server.model.state.revisions import Revisions


class Counts(NamedTuple):
    """Amounts, each under a time, an item such as a bucket, and a column."""

    times: Ints
    items: Ints
    columns: Ints
    values: Floats  # [trials and successes, amounts]
    adjustments: Float32s  # likewise

    @classmethod
    def plain(cls, times: Ints, items: Ints, columns: Ints, values: Floats) -> "Counts":
        return cls(times, items, columns, values, np.zeros(values.shape, np.float32))

    def only(self, which: Flags | Ints) -> "Counts":
        return Counts._make(np.asarray(field)[..., which] for field in self)

    def negated(self) -> "Counts":
        return self._replace(values=-self.values, adjustments=-self.adjustments)


def joined(parts: list[Counts]) -> Counts:
    return Counts._make(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))


def learned(counts: Counts, rest: Callable[[], None] = lambda: None) -> WeighedGrid:
    """Cells that have had just these counts, undecayed. Only the weighed planes are adjusted."""
    cells = WeighedGrid(Grid(LAYOUT), NO_FLOATS, Revisions(np.zeros(1, REVISION)))
    counts = counts.only(np.argsort(counts.times, kind="stable"))
    times, (trials, successes) = counts.times.astype(np.float64), counts.values + counts.adjustments
    credits = Credits(counts.items, counts.columns, times, trials, successes, np.zeros(len(times)))
    cuts = np.searchsorted(times, times[PIECE::PIECE])  # Each falls between two times.
    for rows in np.split(np.arange(len(times)), cuts):
        cells.learn(credits.only(rows), np.inf, Source.TIMED_HISTORY)
        rest()
    _, places = cells.grid.reserve(counts.items, counts.columns)
    trials, successes = (np.bincount(places, plane)[places].clip(0) for plane in counts.values)
    cells.grid.values[TRIALS, places] = trials
    cells.grid.values[SUCCESSES, places] = np.minimum(successes, trials)
    return cells


def adjustments_of(counts: Counts) -> tuple[Ints, Ints, Floats]:
    """Each item and column, and what its sum over the times needs beyond the adjustments it has."""
    grid = learned(counts).grid
    piece = grid.copy_rows(np.arange(grid.index.count))
    evidence = evidence_of(piece)
    gaps = np.array([evidence.trials, evidence.successes]) - piece.values[WEIGHED]
    return piece.cell_keys(), piece.columns.astype(np.int64), gaps
