"""Reads a row of codes: the value that it has for each term."""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined
from betabucket_server.model.arrays.types import Codes, Floats, Int32s, Ints
from betabucket_server.model.priors.features.codes import MISSING, mixed, number_of
from betabucket_server.model.priors.features.tables import (
    AT,
    COARSE_BINS,
    RANK,
    SCORE,
    SLOPE,
    WHOLE,
    Effects,
)

ABSENT = -1  # not in the layout, or a number that has no knots yet
RANKS = 1 << 12


class Context(NamedTuple):
    """By feature. `read` fills all but `columns`."""

    columns: Int32s  # where its code is
    values: Ints  # its code; for a number, 1 + its rank among RANKS; or MISSING or ABSENT
    scores: Floats  # a number, standardised


def new_context(columns: Int32s) -> Context:
    return Context(columns, np.empty(len(columns), np.int64), np.zeros(len(columns)))


@inlined
def _place_number(effects: Effects, feature: int, number: float, context: Context) -> None:
    """Interpolate between the knots. A number beyond them counts as the nearest."""
    knots, count = effects.knots, effects.features[feature].knots
    low, length = 0, count
    while length > 1:
        half = length >> 1
        low += half * (knots[feature, AT, low + half] <= number)
        length -= half
    rank, score = knots[feature, RANK, low], knots[feature, SCORE, low]
    beyond = number - knots[feature, AT, low]
    if beyond > 0 and low + 1 < count:
        share = beyond / (knots[feature, AT, low + 1] - knots[feature, AT, low])
        rank += share * (knots[feature, RANK, low + 1] - rank)
        score += share * (knots[feature, SCORE, low + 1] - score)
    context.values[feature], context.scores[feature] = 1 + int(rank * RANKS), score


@inlined
def read(effects: Effects, codes: Codes, context: Context) -> None:
    for feature in range(len(context.columns)):
        column, about = context.columns[feature], effects.features[feature]
        context.scores[feature] = 0.0
        if column == ABSENT or (about.numeric and about.knots == 0):
            context.values[feature] = ABSENT
        elif about.numeric and codes[column] != MISSING:
            _place_number(effects, feature, number_of(codes[column]), context)
        else:
            context.values[feature] = codes[column]


@inlined
def binned(value: int, bins: int) -> int:
    """Return a number's range, from 1. With no bins, or no number, the value stays as it is."""
    return 1 + (value - 1) * bins // RANKS if bins and value > MISSING else value


@inlined
def coarse_value(effects: Effects, feature: int, context: Context) -> int:
    return binned(context.values[feature], COARSE_BINS * effects.features[feature].numeric)


@inlined
def locate(effects: Effects, term: int, context: Context) -> tuple[int, int, float]:
    """Return the key of a term's row, its last member's value, and what multiplies its effects.

    The multiplier is 0 if the term has nothing to say of this context.
    """
    about = effects.terms[term]
    key, value = about.salt, 0
    if about.kind == SLOPE:
        return key, value, context.scores[about.features[0]]
    if about.kind == WHOLE:
        for feature in range(len(context.values)):
            if effects.features[feature].slot >= 0:
                key = mixed(key, coarse_value(effects, feature, context))
    for member in range(about.size):
        value = binned(context.values[about.features[member]], about.bins[member])
        if value == ABSENT:
            return key, value, 0.0
        key = mixed(key, value)
    return key, value, 1.0
