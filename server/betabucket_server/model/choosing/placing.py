"""Gives the arms of lists their places, each with its weight and its comparison.

`priors/attention.py` needs places that were given by chance. Drawing a list twice costs no reward,
but tells little once the order has settled, so at first some lists are unsettled too: those of a
select are shuffled, and in those of a rerank a coin says whether each lifted arm moves up.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.types import Codes, Flags, Ints
from betabucket_server.model.choosing.picking import ARM, LISTED, RANK
from betabucket_server.model.format import placements
from betabucket_server.model.priors.attention import PAIR, SHUFFLE, SINGLE_PLACES, SLOT, bands_of
from betabucket_server.model.state.bandit import Bandit

# After s successes, the share of lists that are unsettled is _UNSETTLED / (1 + (s / scale)²),
# and that of calls that are drawn twice is 1 / (1 + (s / scale)²). These are the scales.
_SHUFFLING, _TOSSING, _DRAWING_TWICE = 4000, 400, 100_000
_UNSETTLED = 0.5
_ARM_BITS = 24

# From the lists' lengths, their arms, the ranks of their draws and which may move, to their places.
PlaceByDraws = Callable[[Ints, Ints, Ints, Flags], Ints]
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
        # Nothing is spent on learning until the callers are seen to reward lists.
        self._is_learning = self._setting == "learned" and self._positions.successes > 0
        self._second: Listed | None = None
        self._by_coin = np.zeros(rows, np.bool_)  # the same rows in both draws
        if self._is_learning and callable(arrangement):
            self._by_coin = self._unsettled(self._positions.successes / _TOSSING)

    def _unsettled(self, progress: float) -> Flags:
        return self._random.random(self._rows) < _UNSETTLED / (1 + progress**2)

    def wants_second_draw(self) -> bool:
        share = 1 / (1 + (self._positions.successes / _DRAWING_TWICE) ** 2)
        return self._is_learning and not self._is_slot and self._random.random() < share

    def take_second_draw(self, picks: Ints) -> None:
        self._second = self._listed(picks)

    def place(self, picks: Ints) -> tuple[Ints, Ints, Codes | None]:
        """Put each row's picks in the order of their places.

        Returns the lists' lengths, the places, and any placements for the ids, pages included.
        """
        listed = self._listed(picks)
        comparisons = np.full(len(listed.arms), SLOT if self._is_slot else 0)
        if self._second is not None and len(self._second.arms):
            comparisons = _paired(listed, self._second)
        if self._is_learning and self._arrangement is None and len(listed.arms):
            self._shuffle_some(listed, comparisons)
        order = np.argsort(listed.rows << _ARM_BITS | listed.places, kind="stable")
        picks[ARM:, listed.columns] = picks[ARM:, listed.columns[order]]
        places = listed.places[order]
        if not self._is_weighed:
            return listed.lengths, places, None
        weights = self._positions.weights(self._setting, places, self._is_slot)
        placed = placements.encode(places, comparisons[order], weights, pages=self._rows)
        return listed.lengths, places, placed

    def _listed(self, picks: Ints) -> Listed:
        top, arrangement = self._top, self._arrangement
        lengths = picks[LISTED, ::top].copy() if top else np.zeros(self._rows, np.int64)
        rows, offsets = np.nonzero(np.arange(top) < lengths[:, None])
        columns = rows * top + offsets
        arms = picks[ARM, columns]
        if callable(arrangement):
            moves = ~self._by_coin[rows] | (self._random.random(len(rows)) < 0.5)
            places = arrangement(lengths, arms, picks[RANK, columns], moves)
        else:
            places = offsets + (arrangement or 1)
        return Listed(lengths, rows, columns, arms, places)

    def _shuffle_some(self, listed: Listed, comparisons: Ints) -> None:
        lengths, random = np.minimum(listed.lengths, SINGLE_PLACES), self._random
        chosen = self._unsettled(
            self._positions.successes_of_lists(int(lengths.max())) / _SHUFFLING
        )
        if len(moving := np.flatnonzero(chosen[listed.rows] & (listed.places <= SINGLE_PLACES))):
            rows = listed.rows[moving]
            shuffled = moving[np.argsort(rows + random.random(len(rows)))]
            listed.places[moving] = listed.places[shuffled]
            comparisons[moving] = SHUFFLE + lengths[rows] - 1


def _paired(served: Listed, second: Listed) -> Ints:
    """Compare each served arm's place with the one that it has in the second list, if any."""
    wanted, keys = (each.rows << _ARM_BITS | each.arms for each in (served, second))
    order = np.argsort(keys, kind="stable")
    found = order.take(np.searchsorted(keys[order], wanted), mode="clip")
    return np.where(keys[found] == wanted, PAIR + bands_of(second.places[found]), 0)
