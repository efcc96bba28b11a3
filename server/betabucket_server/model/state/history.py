"""Trials and successes by arm over time, in a bounded number of bins.

An outcome falls in the bin in which it was learned; `record` is left out. Bins start a minute wide
and double as the bandit ages, up to about four hours. After that the oldest are dropped.
"""

import numpy as np

from betabucket_server.model.arrays.grid import Grid, Piece
from betabucket_server.model.arrays.types import Records

BINS = 240
NARROWEST = 60
WIDEST = NARROWEST * 2**8
ALL_ARMS = 2**24  # the column of a bin's total, which outlives the arms that are forgotten


class History:
    """The grid's keys are the bins' starts. The open bin is still in the arms' table."""

    def __init__(self, start: int, width: int, grid: Grid) -> None:
        self.start = start // width * width
        self.width = width
        self.grid = grid

    def advance(self, arms: Records, now: float) -> None:
        if now < self.start + self.width:
            return
        self.close_bin(arms)
        starts = self.grid.index.keys
        oldest = starts[starts >= 0].min(initial=int(now))
        if now - oldest > BINS * self.width and self.width < WIDEST:
            while now - oldest > BINS * self.width and self.width < WIDEST:
                self.width *= 2
            fine, self.grid = self.grid, Grid(2)
            for piece in fine.pieces():
                self._add(piece)
        starts = self.grid.index.keys
        self.grid.drop_rows(np.flatnonzero((starts >= 0) & (starts < now - BINS * WIDEST)))
        self.start = int(now) // self.width * self.width

    def open_bin(self, arms: Records) -> Piece:
        """What the open bin has gained since it was last closed, in the form of the grid's rows."""
        recent = np.stack([arms["recent_trials"], arms["recent_successes"]])
        columns = np.flatnonzero(recent.any(axis=0))
        values = recent[:, columns]
        if len(columns):
            columns = np.append(columns, ALL_ARMS)
            values = np.column_stack([values, values.sum(axis=1)])
        keys, lengths = np.array([self.start]), np.array([len(columns)])
        return Piece(keys, lengths, columns.astype(np.int32), values)

    def close_bin(self, arms: Records) -> None:
        self._add(self.open_bin(arms))
        arms["recent_trials"] = arms["recent_successes"] = 0

    def _add(self, piece: Piece) -> None:
        starts = piece.cell_keys() // self.width * self.width
        _, places = self.grid.reserve(starts, piece.columns.astype(np.int64))
        for plane, amounts in enumerate(piece.values):
            np.add.at(self.grid.values[plane], places, amounts)
