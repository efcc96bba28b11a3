"""Finds the scale of a number: knots at its quantiles, each with a rank and a standard score."""

import numpy as np

from betabucket_server.model.arrays.types import Codes, Floats
from betabucket_server.model.priors.features.codes import number_values
from betabucket_server.model.priors.features.tables import AT, KNOTS, RANK, SAMPLE, Effects

FIRST_CUT = 8
HIGHEST_SCORE = 4.0
MOVED = 0.12  # in rank. Two samples of one distribution seldom differ by so much


def _standardised(scores: Floats, at: Floats, numbers: Floats) -> Floats:
    sample = np.interp(numbers, at, scores)
    spread = sample.std() if len(at) > 1 else np.inf
    return np.asarray(np.clip((scores - sample.mean()) / spread, -HIGHEST_SCORE, HIGHEST_SCORE))


def _knots(numbers: Floats) -> Floats:
    """Return [3, knots] for sorted numbers. Equal numbers share their middle rank."""
    picked = np.arange(KNOTS) * (len(numbers) - 1) // (KNOTS - 1)
    at = np.unique(numbers[picked])
    below, through = np.searchsorted(numbers, at), np.searchsorted(numbers, at, "right")
    ranks = (below + through) / (2 * len(numbers))
    # Halfway between the number and its rank, so that neither a skew nor an outlier takes over
    scores = _standardised(at, at, numbers) + _standardised(ranks, at, numbers)
    return np.stack([at, ranks, _standardised(scores, at, numbers)])


def recut(effects: Effects, samples: Codes) -> None:
    """Follow each number's sample while it fills, and afterwards only if it has moved far."""
    features = effects.features
    due = features["seen"] >= np.maximum(features["cut_at"] * 5 // 4, FIRST_CUT)
    for feature in np.flatnonzero(due):
        about = features[feature]
        new = _knots(np.sort(number_values(samples[feature, : about["seen"]])))
        old = effects.knots[feature, :, : about["knots"]]
        filling, about["cut_at"] = about["cut_at"] < SAMPLE, about["seen"]
        if filling or np.abs(np.interp(new[AT], old[AT], old[RANK]) - new[RANK]).max() > MOVED:
            about["knots"] = new.shape[1]
            effects.knots[feature, :, : new.shape[1]] = new
