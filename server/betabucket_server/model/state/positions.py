"""The outcomes of each place of a list, and the weights that were last fitted to them."""

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import Floats, Ints, Records
from betabucket_server.model.format.snapshots import SavedPositions
from betabucket_server.model.priors import attention
from betabucket_server.model.priors.attention import BANDS, COMPARISONS, FIRST_PLACES, LOG_WEIGHT
from betabucket_server.model.settings import LEAST_WEIGHT, MOST_WEIGHT, PositionWeights
from betabucket_server.model.state.ledger_bits import Gains

_GROWTH = 1.05  # of the trials or the successes, from one fit to the next
_FEWEST_SUCCESSES = 10


class Positions:
    curve: Floats | None
    _counts: Floats  # [trials or successes, comparison, band]

    def __init__(self, saved: SavedPositions | None = None) -> None:
        self.start_again()
        if saved is not None:
            self._counts, self._fitted_on, self.curve = saved.counts, saved.fitted_on, saved.curve

    def start_again(self) -> None:
        self._counts = np.zeros((2, 0, BANDS))
        self._fitted_on = 0.0, 0.0
        self.curve = None

    def save(self) -> list[tuple[int, SavedPositions]]:
        if not self._counts.size:
            return []
        return [(0, SavedPositions(self._counts.copy(), self._fitted_on, self.curve))]

    def count(self, decisions: Records, gains: Gains) -> None:
        if not np.count_nonzero(decisions["place"]):
            return
        if not self._counts.size:
            self._counts = np.zeros((2, COMPARISONS, BANDS))
        bands = attention.bands_of(decisions["place"])
        _add(self._counts, decisions, bands, gains.trials, gains.successes)
        trials, successes = self._counts.sum(axis=(1, 2)).tolist()
        last_trials, last_successes = self._fitted_on
        has_grown = trials > _GROWTH * last_trials or successes > _GROWTH * last_successes
        if has_grown and successes >= _FEWEST_SUCCESSES:
            self._fitted_on, self.curve = (trials, successes), attention.fit(self._counts)

    def tried(self) -> Ints:
        """The bands that have had trials."""
        return np.flatnonzero(self._counts[0].sum(axis=0) > 0)

    def successes_of_lists(self, length: int) -> float:
        """About how many of the `successes` were in lists of this length, up to 20, or longer."""
        trials = self._counts[0].sum(axis=0)
        return float(self.successes * trials[length - 1] / max(trials.max(), 1))

    @property
    def successes(self) -> float:
        """As of the last fit."""
        return self._fitted_on[1]

    @property
    def has_only_slots(self) -> bool:
        return not self._counts[:, : attention.SLOT].any()

    def weights(self, setting: PositionWeights, places: Ints, is_slot: bool = False) -> Floats:
        """One fixed slot can never be compared with another place, so it is not guessed at."""
        if isinstance(setting, tuple):
            return np.array(setting).take(places - 1, mode="clip")
        if setting == "equal" or (is_slot and self.curve is None):
            return np.ones(len(places))
        logs = attention.FIRST_GUESS if self.curve is None else self.curve[LOG_WEIGHT]
        weights = np.exp(np.interp(places, FIRST_PLACES, logs))
        return np.asarray(weights.clip(LEAST_WEIGHT, MOST_WEIGHT))


@kernel
def _add(
    counts: Floats, decisions: Records, bands: Ints, trials: Floats, successes: Floats
) -> None:
    for i in range(len(decisions)):
        if decisions[i].place and decisions[i].tag:
            counts[0, decisions[i].comparison, bands[i]] += trials[i]
            counts[1, decisions[i].comparison, bands[i]] += successes[i]
