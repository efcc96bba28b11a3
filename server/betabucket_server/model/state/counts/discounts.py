"""What position weights have taken off trials, where a cell's weighed planes do not show it.

Those decay. An arm's lifetime β and the counts by time do not, so they have sums of their own,
which take no room in a bandit that serves no lists.
"""

import numpy as np

from betabucket_server.model.arrays.grid import Grid
from betabucket_server.model.arrays.scatter import add_at
from betabucket_server.model.arrays.types import Floats, Ints, grown
from betabucket_server.model.format.snapshots import Snapshot
from betabucket_server.model.state.counts.weighed_grid import Credits

LIFETIME, RECENT = range(2)  # The second is of the history's open minute.


class Discounts:
    def __init__(self, snapshot: Snapshot) -> None:
        self.by_arm: Floats = snapshot.parts("armdiscounts").get(0, np.zeros((0, 2)))
        self.recent = snapshot.grid("discounts", 1)  # by cell

    @property
    def exist(self) -> bool:
        return len(self.by_arm) > 0

    def save(self) -> list[tuple[int, Floats]]:
        """A copy of all but the `grids`."""
        return [(0, self.by_arm.copy())] if self.exist else []

    def grids(self) -> dict[str, Grid]:
        """By their names in a snapshot."""
        return {"discounts": self.recent} if self.exist else {}

    def add(self, credits: Credits, spans: tuple[int, ...] = (LIFETIME, RECENT)) -> None:
        if len(credits.discounts):
            arms, amounts = add_discounts(self.recent, credits)
            self.by_arm = grown(self.by_arm, int(arms.max(initial=-1)) + 1)
            for span in spans:
                add_at(self.by_arm[:, span], arms, amounts)

    def of_arms(self, arms: Ints, span: int = LIFETIME) -> Floats:
        found, known = np.zeros(len(arms)), arms < len(self.by_arm)
        found[known] = self.by_arm[arms[known], span]
        return found

    def close_minute(self) -> None:
        if self.recent.index.count:
            self.recent = Grid(1)

    def forget_arms(self, arms: Ints) -> None:
        self.by_arm[arms[arms < len(self.by_arm)]] = 0
        self.recent.drop_columns(arms)

    def forget_buckets(self, buckets: Ints, failures_before: Floats, failures_left: Floats) -> None:
        """Each arm's lifetime discount falls in step with its failures."""
        self.recent.drop_rows(self.recent.rows_of(buckets))
        arms = np.flatnonzero(failures_before[: len(self.by_arm)] > 0)
        self.by_arm[arms, LIFETIME] *= failures_left[arms] / failures_before[arms]


def add_discounts(grid: Grid, credits: Credits) -> tuple[Ints, Floats]:
    """Add those that are not 0, and return their arms and amounts."""
    rows = credits.discounts.nonzero()[0]
    arms, amounts = credits.columns[rows], credits.discounts[rows]
    _, places = grid.reserve(credits.keys[rows], arms)
    add_at(grid.values[0], places, amounts)
    return arms, amounts


def discounts_in(grid: Grid, keys: Ints, columns: Ints) -> Floats:
    found, places = np.zeros(len(keys)), grid.find(keys, columns)
    found[places >= 0] = grid.values[0, places[places >= 0]]
    return found
