"""The outcomes of each place of a list, and the weights that were last fitted to them."""

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import Floats, Ints, Records
from betabucket_server.model.format.snapshots import SavedPositions
from betabucket_server.model.priors import attention
from betabucket_server.model.priors.attention import BANDS, COMPARISONS, DOUBT
from betabucket_server.model.settings import LEAST_WEIGHT, MOST_WEIGHT, PositionWeights
from betabucket_server.model.state.decisions.ledger_bits import Gains

_GROWTH = 1.05  # of the trials or the successes, from one fit to the next
_FEWEST_SUCCESSES = 10


class Positions:
    curve: Floats | None
    doubt: float  # the largest, among the logs of the weights of places that had been tried
    _counts: Floats  # [trials or successes, comparison, band]

    def __init__(self, saved: SavedPositions | None = None) -> None:
        self.start_again()
        if saved is not None:
            self._counts = saved.counts
            self._adopt(saved.curve, saved.fitted_on)

    def start_again(self) -> None:
        self._counts = np.zeros((2, 0, BANDS))
        self._adopt(None, (0.0, 0.0))

    def _adopt(self, curve: Floats | None, fitted_on: tuple[float, float]) -> None:
        self.curve, self._fitted_on = curve, fitted_on
        self.doubt = np.inf if curve is None else float(curve[DOUBT, self.tried()].max(initial=0))
        self._learned: Floats = attention.weights_of(curve).clip(LEAST_WEIGHT, MOST_WEIGHT)

    def save(self) -> list[tuple[int, SavedPositions]]:
        if not self._counts.size:
            return []
        return [(0, SavedPositions(self._counts.copy(), self._fitted_on, self.curve))]

    def count(self, decisions: Records, gains: Gains) -> None:
        if not np.count_nonzero(decisions["place"]):
            return
        if not self._counts.size:
            self._counts = np.zeros((2, COMPARISONS, BANDS))
        _add(self._counts, decisions, gains.trials, gains.successes)
        trials, successes = self._counts.sum(axis=(1, 2)).tolist()
        last_trials, last_successes = self._fitted_on
        has_grown = trials > _GROWTH * last_trials or successes > _GROWTH * last_successes
        if has_grown and successes >= _FEWEST_SUCCESSES:
            self._adopt(attention.fit(self._counts), (trials, successes))

    def tried(self) -> Ints:
        """The bands that have had trials."""
        return np.flatnonzero(self._counts[0].sum(axis=0) > 0)

    def successes_of_lists(self, length: int) -> float:
        """About how many of the `successes` were in lists of this length, up to 20, or longer."""
        trials = self._counts[0].sum(axis=0).tolist()
        return float(self.successes * trials[length - 1] / max(*trials, 1))

    @property
    def successes(self) -> float:
        """As of the last fit."""
        return self._fitted_on[1]

    @property
    def has_only_slots(self) -> bool:
        return not self._counts[:, : attention.SLOT].any()

    def weights(self, setting: PositionWeights, places: Ints) -> Floats:
        if setting == "equal":
            return np.ones(len(places))
        by_place = np.array(setting, np.float64) if isinstance(setting, tuple) else self._learned
        return by_place.take(places - 1, mode="clip")


@kernel
def _add(counts: Floats, decisions: Records, trials: Floats, successes: Floats) -> None:
    for i in range(len(decisions)):
        if decisions[i].place and decisions[i].tag:
            comparison, band = decisions[i].comparison, attention.band_of(decisions[i].place)
            counts[0, comparison, band] += trials[i]
            counts[1, comparison, band] += successes[i]
