"""Counts how often two values come together, roughly and in a fixed space."""

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Floats, Ints
from betabucket_server.model.priors.features.codes import mixed
from betabucket_server.model.priors.features.contexts import ABSENT, Context, coarse_value
from betabucket_server.model.priors.features.tables import Effects

COUNTERS = 1 << 16


@inlined
def pair_key(slot: int, value: int, other_slot: int, other_value: int) -> int:
    """The same key, whichever is given first."""
    return mixed(mixed(slot << 32, value) ^ mixed(other_slot << 32, other_value), 0)


@inlined
def sign_of(key: int) -> float:
    """Each pair counts up or down, so that those which share a counter cancel on average."""
    return 1.0 if key >> 40 & 1 else -1.0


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
            company[key % COUNTERS] += sign_of(key) * trials * (width - 1) / 2


@kernel
def _counts(company: Floats, slot: int, values: Ints, other_slot: int, other_value: int) -> Floats:
    counts = np.empty(len(values))
    for i in range(len(values)):
        key = pair_key(slot, values[i], other_slot, other_value)
        counts[i] = sign_of(key) * company[key % COUNTERS]
    return counts


def counts_together(
    company: Floats, slot: int, values: Ints, other_slot: int, other_value: int
) -> tuple[Floats, float]:
    """Return the trials that each value had with another, and the variance that collisions add."""
    noise = float(np.abs(company[:1024]).mean() ** 2)
    return _counts(company, slot, values, other_slot, int(other_value)), noise
