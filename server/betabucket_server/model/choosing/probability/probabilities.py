"""The probability of each single decision of a call: its side's share × its arm's chance."""

import numpy as np

from betabucket_server.model import limits
from betabucket_server.model.arrays.types import Flags, Ints
from betabucket_server.model.choosing.picking import Lists
from betabucket_server.model.choosing.probability.chances import chances_of
from betabucket_server.model.choosing.probability.contests import Contests
from betabucket_server.model.choosing.probability.debts import Debts
from betabucket_server.model.format.decisions import GROUPS


def check_rivals(offered: Lists) -> None:
    widest = int(np.diff(offered.bounds).max()) if len(offered.bounds) > 1 else len(offered.arms)
    limits.within("probabilities", widest, limits.RIVALS, "arms", "give fewer candidates")


class Probabilities:
    """By row. Each starts as that of a decision that was certain, and drew among no arms."""

    def __init__(self, rows: int) -> None:
        self.values = np.ones(rows)  # NaN where a row had too many arms
        self.eligible = np.zeros(rows, np.int64)  # how many arms it drew among

    def take_step(self, rows: slice, chosen: Ints, contests: Contests, debts: Debts) -> None:
        self.values[rows] = chances_of(chosen, contests, debts, limits.RIVALS)
        self.eligible[rows] = contests.bounds[1 : len(chosen) + 1] - contests.bounds[: len(chosen)]

    def split(self, tallies: Ints, ratio: float) -> None:
        """Allow for the control group, if there is one."""
        if len(tallies):
            self.values *= np.where(tallies < GROUPS, ratio, 1 - ratio)

    def put(self, rows: Ints, part: "Probabilities", which: Flags) -> None:
        self.values[rows], self.eligible[rows] = part.values[which], part.eligible[which]
