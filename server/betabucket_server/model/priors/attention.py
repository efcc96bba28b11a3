"""Estimates how much each place of a list is looked at, from places that were given by chance.

The best arms stand on top, so the rates of places mix attention with quality. Each decision
therefore names a *comparison*: a set of decisions among which quality has no bearing on place.

- A list is drawn twice, and the first is served. An arm is as likely to stand at a and then b as at
  b and then a, whatever its rate or context. So those two sets of decisions are alike.
- The first n places of a list are shuffled.
- The caller chose a slot, before the arm was drawn.

Within a comparison the successes are multinomial, in proportion to trials × weight. The log of the
weight is a Gaussian process in the log of the place. Several are fitted by Laplace's method, from
flat to rough, and averaged by their evidence.
"""

import numpy as np

from betabucket_server.model.arrays.compiler import inlined
from betabucket_server.model.arrays.types import Floats

# Each of the first 20 places is a band, and later ones share. These are the bands' first places.
SINGLE_PLACES, BANDS = 20, 32
FIRST_PLACES: Floats = np.concatenate(
    [np.arange(1.0, SINGLE_PLACES), np.geomspace(20, 1000, 13).round()]
)
EVERY_PLACE = np.arange(1, int(FIRST_PLACES[-1]) + 1)  # Later ones are taken as the last.
_BAND_BY_PLACE = np.searchsorted(FIRST_PLACES, EVERY_PLACE, side="right") - 1
# Comparisons. 0 is none, and the next are PAIR + the other band, and SHUFFLE + n − 1.
PAIR, SHUFFLE, SLOT = 1, 1 + BANDS, 1 + BANDS + SINGLE_PLACES
COMPARISONS = SLOT + 1
LOG_WEIGHT, DOUBT = range(2)  # the rows of a curve. The second is the first's standard deviation

_X = np.log(FIRST_PLACES)
_NEARER, _FURTHER = np.minimum.outer(_X, _X), np.maximum.outer(_X, _X)
_MOST_STEPS = 30


def _process(slope: float, tilt: float, bend: float, roughness: float) -> tuple[Floats, Floats]:
    """Return m and R, for log weights m + R·z with z standard normal.

    They are a power law, whose slope is in doubt by `tilt` and wanders by `bend`, plus a walk.
    """
    covariance = tilt**2 * _NEARER * _FURTHER + roughness**2 * _NEARER
    covariance += bend**2 * _NEARER**2 * (_FURTHER / 2 - _NEARER / 6)
    return slope * _X, np.vstack([np.zeros(BANDS - 1), np.linalg.cholesky(covariance[1:, 1:])])


_PROCESSES = (
    _process(0.0, tilt=0.01, bend=0.005, roughness=0.005),
    _process(-1.0, tilt=0.6, bend=0.03, roughness=0.01),
    _process(-0.8, tilt=0.6, bend=0.6, roughness=0.03),
    _process(-1.0, tilt=0.6, bend=0.5, roughness=0.5),
)
# Until there is evidence. To weigh failures too little costs less than to weigh them too much: the
# arm is shown again, where too much would bury it.
FIRST_GUESS = -_X


@inlined
def band_of(place: int) -> int:
    return int(_BAND_BY_PLACE[min(place, len(_BAND_BY_PLACE)) - 1])


def fit(counts: Floats) -> Floats | None:
    """From [trials or successes, comparison, band] to a curve; None if no two places compare."""
    trials, successes = _sets(np.maximum(counts, 0))
    successes = np.minimum(successes, trials)
    telling = (np.count_nonzero(trials, axis=1) > 1) & successes.any(axis=1)
    if not telling.any():
        return None
    fits = [_posterior(*each, trials[telling], successes[telling]) for each in _PROCESSES]
    evidence, means, variances = map(np.array, zip(*fits, strict=True))
    chances = np.exp(evidence - evidence.max())
    mean = np.average(means, 0, chances)
    return np.array([mean, np.sqrt(np.average(variances + (means - mean) ** 2, 0, chances))])


def weights_of(curve: Floats | None) -> Floats:
    """The weight of `EVERY_PLACE`.

    It is the mode of a log-normal, exp(mean − doubt²), which errs on the light side while little is
    known. But doubt alone does not take it below the first guess.
    """
    logs = FIRST_GUESS
    if curve is not None:
        means = curve[LOG_WEIGHT]
        logs = np.maximum(means - curve[DOUBT] ** 2, np.minimum(means, FIRST_GUESS))
    return np.asarray(np.exp(np.interp(EVERY_PLACE, FIRST_PLACES, logs)))


def _sets(counts: Floats) -> Floats:
    """Put the two halves of each pair in one row, and the other comparisons after them."""
    firsts, seconds = np.triu_indices(BANDS, 1)
    pairs, rows = np.zeros((2, len(firsts), BANDS)), np.arange(len(firsts))
    pairs[:, rows, firsts] = counts[:, PAIR + seconds, firsts]
    pairs[:, rows, seconds] = counts[:, PAIR + firsts, seconds]
    return np.concatenate([pairs, counts[:, SHUFFLE:]], axis=1)


def _posterior(
    mean: Floats, root: Floats, trials: Floats, successes: Floats
) -> tuple[float, Floats, Floats]:
    """Return the log of the evidence, and the mean and variance of each log weight."""
    by_set, by_band, z = successes.sum(axis=1), successes.sum(axis=0), np.zeros(BANDS - 1)
    for _ in range(_MOST_STEPS):
        logs = mean + root @ z
        seen = trials * np.exp(logs)
        totals = seen.sum(axis=1)
        shares = seen / totals[:, None]
        expected = by_set @ shares
        information = np.diag(expected) - shares.T @ (by_set[:, None] * shares)
        precision = np.eye(len(z)) + root.T @ information @ root
        step = np.linalg.solve(precision, root.T @ (by_band - expected) - z)
        if (size := np.abs(root @ step).max()) < 1e-6:
            break
        z += step / max(size, 1)  # A whole step of Newton's can overshoot.
    evidence = by_band @ logs - by_set @ np.log(totals) - z @ z / 2
    evidence -= np.linalg.slogdet(precision)[1] / 2
    return evidence, logs, (root * np.linalg.solve(precision, root.T).T).sum(axis=1)
