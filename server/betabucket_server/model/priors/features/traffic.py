"""What the traffic looks like: common values, and made-up contexts that resemble the real ones."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import Codes, Flags, Floats, Ints
from betabucket_server.model.priors.features.codes import MISSING, Layout, number_values
from betabucket_server.model.priors.features.company import counts_together
from betabucket_server.model.priors.features.contexts import (
    ABSENT,
    Context,
    coarse_value,
    locate,
    new_context,
    read,
)
from betabucket_server.model.priors.features.estimator import Estimator
from betabucket_server.model.priors.features.pool import NONE, find
from betabucket_server.model.priors.features.rows import rows_of
from betabucket_server.model.priors.features.tables import COARSE, NAMED, Effects

# A value is common with this many trials and this share of its feature's, so 1,000 at most are.
COMMON_TRIALS, COMMON_SHARE = 20, 0.001
RARE = 1 << 30  # stands for the values that have no row. No real code is so high


class Value(NamedTuple):
    """A value of a named feature, or a range of a number. Either may be MISSING."""

    codes: Codes  # the one code; or a sample of the numbers in the range, lowest first
    trials: float  # with no decay


@kernel
def _look_up(effects: Effects, term: int, codes: Codes, context: Context) -> tuple[Ints, Floats]:
    """Return the coarse value and the trials, for each of a column of one feature's codes."""
    values, trials = np.empty(len(codes), np.int64), np.zeros(len(codes))
    for i in range(len(codes)):
        read(effects, codes[i], context)
        values[i] = coarse_value(effects, effects.terms[term].features[0], context)
        row = find(effects.row_pool, locate(effects, term, context)[0])
        if row != NONE and values[i] != ABSENT:
            trials[i] = effects.rows[row].trials
    return values, trials


def _term_of(effects: Effects, slot: int) -> int:
    """Return the term that counts a feature's values, or NONE if nothing was learned with it."""
    terms = effects.terms
    counting = np.flatnonzero(np.isin(terms["kind"], (NAMED, COARSE)))
    found = counting[effects.features["slot"][terms["features"][counting, 0]] == slot]
    return int(found[0]) if len(found) else NONE


def _values_and_trials(effects: Effects, term: int, codes: Codes) -> tuple[Ints, Floats]:
    columns = np.full(len(effects.features), ABSENT, np.int32)
    columns[effects.terms["features"][term, 0]] = 0
    return _look_up(effects, term, codes.astype(np.uint32).reshape(-1, 1), new_context(columns))


def _least_common(effects: Effects, term: int) -> float:
    return max(COMMON_TRIALS, COMMON_SHARE * float(effects.terms["trials"][term]))


def is_common(estimator: Estimator, slot: int, codes: Codes) -> Flags:
    effects = estimator.effects
    if (term := _term_of(effects, slot)) == NONE:
        return np.zeros(len(codes), np.bool_)
    return _values_and_trials(effects, term, codes)[1] >= _least_common(effects, term)


def _codes_and_trials(estimator: Estimator, term: int) -> tuple[Codes, Ints, Floats]:
    """Return codes that stand for a feature's traffic, their coarse values, and their trials."""
    effects, feature = estimator.effects, estimator.effects.terms["features"][term, 0]
    if effects.terms["kind"][term] == NAMED:
        rows = effects.rows[rows_of(effects, term)]
        return rows["value"].astype(np.uint32), rows["value"].astype(np.int64), rows["trials"]
    sample = estimator.sketches.samples[feature, : effects.features["seen"][feature]]
    codes = np.append(sample[np.argsort(number_values(sample))], np.uint32(MISSING))
    values, trials = _values_and_trials(effects, term, codes)
    return codes, values, trials / np.bincount(values - ABSENT)[values - ABSENT]


def common_values(estimator: Estimator, slot: int) -> list[Value]:
    """Return a feature's common values, the busiest first; or a number's quarters, in order."""
    effects = estimator.effects
    if (term := _term_of(effects, slot)) == NONE:
        return []
    codes, values, trials = _codes_and_trials(estimator, term)
    least = _least_common(effects, term)
    if effects.terms["kind"][term] == NAMED:
        order = np.argsort(-trials, kind="stable")[: np.count_nonzero(trials >= least)]
        return [Value(codes[i : i + 1], float(trials[i])) for i in order]
    ranges = (values == value for value in dict.fromkeys(values.tolist()))
    found = (Value(codes[inside], float(trials[inside].sum())) for inside in ranges)
    return [value for value in found if value.trials >= least]


def _shares(estimator: Estimator, slot: int, given: Mapping[int, Codes]) -> tuple[Codes, Floats]:
    """Return a feature's codes, and their shares of the traffic that has the given values.

    P(value | given) ∝ P(value) · Π P(value | one given) / P(value), as in naive Bayes.
    """
    effects, term = estimator.effects, _term_of(estimator.effects, slot)
    codes, values, trials = _codes_and_trials(estimator, term)
    trials = np.maximum(trials, 0)
    total = max(float(effects.terms["trials"][term]), float(trials.sum()), 1e-9)
    overall = (
        np.bincount(values - ABSENT, trials)[values - ABSENT]
        if effects.terms["kind"][term] == COARSE
        else trials
    )
    shares = trials / total
    for other_slot, other_codes in given.items():
        if (other := _term_of(effects, other_slot)) != NONE:
            middle = other_codes[len(other_codes) // 2 :][:1]
            (value,), (count,) = _values_and_trials(effects, other, middle)
            expected = count * overall / total
            together, noise = counts_together(
                estimator.sketches.company, slot, values, other_slot, value, expected
            )
            # The ratio to what independence would give, under a prior of 1 ± 1
            doubt = noise + expected * len(effects.features) / 2 + 1e-9
            shares = shares * np.maximum(
                (together * expected + doubt) / (expected**2 + doubt), 1e-6
            )
    rare = RARE if effects.terms["kind"][term] == NAMED else MISSING
    shares = np.append(shares, max(1 - trials.sum() / total, 0.0))
    return np.append(codes, np.uint32(rare)), shares / shares.sum()


def typical_contexts(
    estimator: Estimator, given: Mapping[int, Codes], count: int
) -> tuple[Layout, Codes]:
    """Make contexts that have the given values, with each other feature in its right shares."""
    features = estimator.effects.features[estimator.effects.features["slot"] != NONE]
    layout = Layout(tuple(features["slot"].tolist()), tuple((features["numeric"] != 0).tolist()))
    random, evenly = np.random.default_rng(0), (np.arange(count) + 0.5) / count
    contexts = np.empty((count, len(features)), np.uint32)
    for column, slot in enumerate(layout.slots):
        if slot in given:
            codes, shares = given[slot], np.full(len(given[slot]), 1 / len(given[slot]))
        else:
            codes, shares = _shares(estimator, slot, given)
        contexts[:, column] = random.permutation(codes[np.searchsorted(np.cumsum(shares), evenly)])
    return layout, contexts
