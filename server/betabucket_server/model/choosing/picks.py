"""Fills one row's places with the highest of its draws that the quotas allow."""

import numpy as np

from betabucket_server.model.arrays.compiler import vector_kernel
from betabucket_server.model.arrays.types import Int32s, Ints
from betabucket_server.model.choosing.draws import SPARE
from betabucket_server.model.choosing.ordering import (
    NO_CEILING,
    SCANNED,
    SCANS,
    highest_up_to,
    move_highest_last,
)
from betabucket_server.model.choosing.quotas import Quotas, charge, is_in_debt, least_in_debt

# The rows of a table of picks, which starts at zero. Row i of a batch has the `top` columns from
# i·top, and LISTED, in its first column, says how many of them are filled.
LISTED, ARM, RANK, OVER_CAP = range(4)


def given(arms: Ints) -> Ints:
    """The table of picks for rows whose arms the caller chose."""
    picks = np.zeros((4, len(arms)), np.int64)
    picks[LISTED], picks[ARM] = 1, arms
    return picks


@vector_kernel
def fill_places(
    picks: Ints, row: int, top: int, ranks: Ints, arms: Int32s, floor: int, quotas: Quotas
) -> None:
    """Only draws above `floor` are taken. The draws may be left in another order."""
    first, ceiling = row * top, NO_CEILING
    # As a rule nothing is passed over, and then each place needs one scan, and no sorting.
    if len(ranks) <= SCANNED and (top == 1 or (top <= SCANS and quotas.share == 1)):
        for place in range(first, first + top):
            found = highest_up_to(ceiling, ranks)
            rank, arm, ceiling = found & ~SPARE, arms[found & SPARE], found - 1
            if rank <= floor:
                return
            if is_in_debt(arm, quotas):
                break
            _take(picks, first, place, arm, rank, quotas)
        else:
            return
    _fill_by_sorting(picks, first, top, ranks, arms, floor, quotas)


@vector_kernel
def _fill_by_sorting(
    picks: Ints, first: int, top: int, ranks: Ints, arms: Int32s, floor: int, quotas: Quotas
) -> None:
    """The draws in `ranks[unsorted:left]` are sorted, and were in debt."""
    unsorted = left = len(ranks)
    for place in range(first, first + top):
        best = left - 1
        while best >= 0:
            if best < unsorted:
                move_highest_last(ranks, arms, unsorted)
                unsorted -= 1
            if ranks[best] <= floor or not is_in_debt(arms[best], quotas):
                break
            best -= 1
        if best < 0 or ranks[best] <= floor:
            best, picks[OVER_CAP, place] = least_in_debt(arms, best + 1, left, quotas)
        if best == left:
            return
        _take(picks, first, place, arms[best], ranks[best], quotas)
        left -= 1
        for i in range(best, left):
            ranks[i], arms[i] = ranks[i + 1], arms[i + 1]


@vector_kernel
def _take(picks: Ints, first: int, place: int, arm: int, rank: int, quotas: Quotas) -> None:
    picks[ARM, place], picks[RANK, place], picks[LISTED, first] = arm, rank, place - first + 1
    charge(arm, quotas)
