"""Gives the arms of lists their places, each with its weight and its comparison.

`priors/attention.py` needs places that were given by chance. Drawing a list twice costs no reward,
but tells little once the order has settled, so at first some lists are unsettled too: those of a
select are shuffled, and in those of a rerank a coin says whether each lifted arm moves up.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import NO_FLAGS, Codes, Flags, Ints
from betabucket_server.model.choosing.picks import ARM, LISTED, RANK
from betabucket_server.model.format import placements
from betabucket_server.model.priors.attention import PAIR, SHUFFLE, SINGLE_PLACES, SLOT, band_of
from betabucket_server.model.state.bandit import Bandit

# Each way of comparing is used with the chance need / (1 + (successes / scale)²), and half of that
# if it unsettles a list. The need is 1 until the weights' doubt is under _SMALL_DOUBT.
_SHUFFLING, _TOSSING, _DRAWING_TWICE = 4000, 400, 100_000  # the scales
_UNSETTLED = 0.5
_SMALL_DOUBT = 0.03

# From the lists' lengths, their arms, the ranks of their draws and which stay put, to their places.
PlaceByDraws = Callable[[Ints, Ints, Ints, Flags | bool], Ints]
# A slot, a function, or None for the order in which the arms were picked.
Arrangement = int | PlaceByDraws | None


class Listed(NamedTuple):
    """Lists, end to end."""

    lengths: Ints
    rows: Ints
    columns: Ints  # in the table of picks
    arms: Ints
    places: Ints  # from 1


class Placing:
    """Of one call, which has so many `rows` of at most `top` arms."""

    def __init__(
        self,
        bandit: Bandit,
        rows: int,
        top: int,
        arrangement: Arrangement,
        random: np.random.Generator,
    ) -> None:
        self._rows, self._top, self._arrangement, self._random = rows, top, arrangement, random
        self._positions, self._setting = bandit.outcomes.positions, bandit.settings.position_weights
        self._is_weighed = bandit.now.weighs_places and self._setting != "equal"
        self._is_slot = isinstance(arrangement, int)
        self._need = 0.0
        if self._is_weighed and self._setting == "learned" and not self._is_slot:
            self._need = min(1.0, self._positions.doubt / _SMALL_DOUBT) ** 4
        # No order is disturbed until the callers are seen to reward lists.
        self._may_unsettle = self._need > 0 and self._positions.successes > 0
        self._second: Listed | None = None
        self._by_coin = NO_FLAGS  # by row
        if self._may_unsettle and callable(arrangement):
            self._by_coin = self._unsettled(self._positions.successes, _TOSSING)

    def _chance(self, successes: float, scale: float) -> float:
        return self._need / (1 + (successes / scale) ** 2)

    def _unsettled(self, successes: float, scale: float) -> Flags:
        chance = _UNSETTLED * self._chance(successes, scale)
        return self._random.random(self._rows) < chance

    def wants_second_draw(self) -> bool:
        chance = self._chance(self._positions.successes, _DRAWING_TWICE)
        return chance > 0 and self._random.random() < chance

    def take_second_draw(self, picks: Ints) -> None:
        self._second = self._listed(picks)

    def place(self, picks: Ints) -> tuple[Ints, Ints, Codes | None]:
        """Put each row's picks in the order of their places.

        Returns the lists' lengths, the places, and any placements for the ids, pages included.
        """
        listed = self._listed(picks)
        if self._second is None:
            comparisons = np.full(len(listed.arms), SLOT if self._is_slot else 0)
        else:
            comparisons = _paired(listed, self._second)
        if np.count_nonzero(self._by_coin):
            # The same arms, with the coins tossed again, are a closer match than a second draw.
            tossed = self._by_coin[listed.rows]
            comparisons[tossed] = _paired(listed, self._listed(picks))[tossed]
        if callable(self._arrangement):
            _put_in_order(picks, listed, comparisons)
        elif self._may_unsettle and len(listed.arms):
            self._shuffle_some(picks, listed, comparisons)
        if not self._is_weighed:
            return listed.lengths, listed.places, None
        weights = self._positions.weights(self._setting, listed.places)
        placed = placements.encode(listed.places, comparisons, weights, self._rows)
        return listed.lengths, listed.places, placed

    def _listed(self, picks: Ints) -> Listed:
        arrangement = self._arrangement
        if not callable(arrangement):
            return _in_turn(picks, self._rows, self._top, arrangement or 1)
        listed = _in_turn(picks, self._rows, self._top, 1)
        lifted = listed.lengths, listed.arms, picks[RANK, listed.columns]
        places = arrangement(*lifted, False)
        if np.count_nonzero(self._by_coin):
            # A lone arm that reaches the first place weighs 1, and needs no comparison.
            tossed = self._by_coin[listed.rows] & ((places > 1) | (self._top > 1))
            places = arrangement(*lifted, tossed & (self._random.random(len(places)) < 0.5))
        return listed._replace(places=places)

    def _shuffle_some(self, picks: Ints, listed: Listed, comparisons: Ints) -> None:
        lengths = np.minimum(listed.lengths, SINGLE_PLACES)
        successes = self._positions.successes_of_lists(lengths.max())
        if np.count_nonzero(chosen := self._unsettled(successes, _SHUFFLING)):
            moving = np.flatnonzero(chosen[listed.rows] & (listed.places <= SINGLE_PLACES))
            rows = listed.rows[moving]
            shuffled = moving[np.argsort(rows + self._random.random(len(rows)))]
            picks[ARM:, listed.columns[moving]] = picks[ARM:, listed.columns[shuffled]]
            comparisons[moving] = SHUFFLE + lengths[rows] - 1


def _put_in_order(picks: Ints, listed: Listed, comparisons: Ints) -> None:
    order = np.lexsort((listed.places, listed.rows))
    picks[ARM:, listed.columns] = picks[ARM:, listed.columns[order]]
    listed.places[:], comparisons[:] = listed.places[order], comparisons[order]


@kernel
def _in_turn(picks: Ints, row_count: int, top: int, first_place: int) -> Listed:
    """Give each row's picks consecutive places."""
    lengths = np.zeros(row_count, np.int64)
    rows, columns, arms, places = np.empty((4, row_count * top), np.int64)
    count = 0
    for row in range(row_count if top else 0):
        lengths[row] = picks[LISTED, row * top]
        for offset in range(lengths[row]):
            rows[count], columns[count] = row, row * top + offset
            arms[count], places[count] = picks[ARM, row * top + offset], first_place + offset
            count += 1
    return Listed(lengths, rows[:count], columns[:count], arms[:count], places[:count])


@kernel
def _paired(served: Listed, second: Listed) -> Ints:
    """Compare each served arm's place with the one that it has in the second list, if any."""
    comparisons, arm_count = np.zeros(len(served.arms), np.int64), 0
    for arm in second.arms:
        arm_count = max(arm_count, arm + 1)
    latest, seen = np.zeros(arm_count, np.int64), 0  # by arm, an index into `second`
    for i in range(len(served.arms)):
        arm, row = served.arms[i], served.rows[i]
        while seen < len(second.arms) and second.rows[seen] <= row:
            latest[second.arms[seen]] = seen
            seen += 1
        if arm < arm_count and second.arms[latest[arm]] == arm and second.rows[latest[arm]] == row:
            comparisons[i] = PAIR + band_of(second.places[latest[arm]])
    return comparisons
