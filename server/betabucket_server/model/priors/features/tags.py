"""Gives each tag (a feature of arms, such as `topic=sport`) the number of its cell in a row."""

import numpy as np

from betabucket_server.model.arrays.types import Codes, Ints
from betabucket_server.model.pausing import give_way
from betabucket_server.model.priors.features.codes import MISSING
from betabucket_server.model.priors.features.pool import NONE
from betabucket_server.model.priors.features.rows import clear_cells
from betabucket_server.model.priors.features.storage import extended
from betabucket_server.model.priors.features.tables import FIRST_TAG, Effects

SPARE_TAGS = 4096  # that no arm has now, and are remembered


class Tags:
    def __init__(self, codes: Codes, uses: Ints) -> None:
        """Both are by the tag's number. `uses` counts the arms that it has been given to."""
        self.codes, self.uses = codes, uses

    def assign(self, effects: Effects, arms: Ints, codes: Codes) -> None:
        """Replace the arms' lists in `effects.arm_tags`, by a row of `codes` each."""
        effects.arm_tags[arms] = NONE
        self._number(effects, np.unique(codes[codes != MISSING]))
        order = np.argsort(self.codes)
        for arm, row in zip(arms.tolist(), codes, strict=True):
            give_way()
            own = np.unique(row[row != MISSING])
            numbers = order[np.searchsorted(self.codes, own, sorter=order)]
            effects.arm_tags[arm, : len(own)] = numbers
            self.uses[numbers] += 1

    def _number(self, effects: Effects, codes: Codes) -> None:
        """Number the new among distinct codes, in the place of the least used if many are idle."""
        new = np.setdiff1d(codes, self.codes)
        idle = ~np.isin(self.codes, codes)
        idle[effects.arm_tags[effects.arm_tags != NONE]] = False
        spare = np.flatnonzero(idle)
        count = min(len(new), max(len(spare) - SPARE_TAGS, 0))
        reused = spare[np.argsort(self.uses[spare], kind="stable")[:count]]
        if count:
            clear_cells(effects, FIRST_TAG, np.bincount(reused) > 0)
        self.codes[reused], self.uses[reused] = new[:count], 0
        self.codes = np.concatenate([self.codes, new[count:].astype(np.uint32)])
        self.uses = extended(self.uses, len(self.codes))
