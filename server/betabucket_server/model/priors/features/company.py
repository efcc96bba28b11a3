"""Counts how often two values come together, roughly and in a fixed space: a count sketch.

Each pair has two counters, since a rare pair that shared its only one with a common pair would
seem to be common itself.
"""

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Floats, Ints
from betabucket_server.model.priors.features.codes import mixed
from betabucket_server.model.priors.features.contexts import ABSENT, Context, coarse_value
from betabucket_server.model.priors.features.tables import Effects

_COUNTER_BITS = 16
COUNTERS = 1 << _COUNTER_BITS


@inlined
def pair_key(slot: int, value: int, other_slot: int, other_value: int) -> int:
    """The same key, whichever is given first."""
    return mixed(mixed(slot << 32, value) ^ mixed(other_slot << 32, other_value), 0)


@inlined
def _counter(key: int, which: int) -> tuple[int, float]:
    """Its place and its sign. Pairs count up or down, so that those which share it cancel."""
    return (key >> _COUNTER_BITS * which) % COUNTERS, 1.0 if key >> 40 + which & 1 else -1.0


@inlined
def note_company(effects: Effects, company: Floats, context: Context, trials: float) -> None:
    """Pair each feature with one other, at random. A pair has 2 chances in width − 1."""
    width = len(context.values)
    if width < 2:
        return
    offset = 1 + mixed(2, effects.clock[0].steps) % (width - 1)
    for feature in range(width):
        other = feature + offset - width * (feature + offset >= width)
        if context.values[feature] != ABSENT and context.values[other] != ABSENT:
            key = pair_key(
                effects.features[feature].slot,
                coarse_value(effects, feature, context),
                effects.features[other].slot,
                coarse_value(effects, other, context),
            )
            for which in range(2):
                place, sign = _counter(key, which)
                company[place] += sign * trials * (width - 1) / 2


@kernel
def _counts(company: Floats, slot: int, values: Ints, other_slot: int, other_value: int) -> Floats:
    counts = np.empty((2, len(values)))
    for i in range(len(values)):
        for which in range(2):
            place, sign = _counter(pair_key(slot, values[i], other_slot, other_value), which)
            counts[which, i] = sign * company[place]
    return counts


def counts_together(
    company: Floats, slot: int, values: Ints, other_slot: int, other_value: int, expected: Floats
) -> tuple[Floats, float]:
    """Return the trials that each value had with another, and the variance that collisions add.

    Of a pair's two counts, the one nearer to what is `expected` is believed.
    """
    noise = float(np.abs(company[:1024]).mean() ** 2)
    first, second = _counts(company, slot, values, other_slot, int(other_value))
    return np.where(abs(first - expected) < abs(second - expected), first, second), noise
