"""Learns from outcomes, one at a time, by assumed-density filtering.

The log-odds z of a row are a sum of effects, so they have a mean m and a variance V. The outcome
moves m by V·slope and takes V²·curvature from V. Each effect's cell gains the Gaussian evidence
that gives it its share of both.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.decay import weight_at
from betabucket_server.model.arrays.types import Codes, Floats, Int32s, Ints, Records
from betabucket_server.model.limits import ARM_FEATURES
from betabucket_server.model.priors.features import level
from betabucket_server.model.priors.features.codes import MISSING, mixed
from betabucket_server.model.priors.features.company import note_company
from betabucket_server.model.priors.features.contexts import ABSENT, Context, locate, read
from betabucket_server.model.priors.features.likelihood import dispersion, note_reward, response
from betabucket_server.model.priors.features.pool import HELD, NONE, find
from betabucket_server.model.priors.features.predicting import cell_posterior
from betabucket_server.model.priors.features.rows import add_row, reserve_block
from betabucket_server.model.priors.features.tables import (
    FIRST_TAG,
    JOINT,
    LANES,
    PRECISION,
    PULL,
    ROOT_TERM,
    SAMPLE,
    Effects,
    Record,
)

UNCHECKED_ROWS = 256  # a term's first values get rows at once
SIGHTINGS = 3  # later ones, when they have been seen so often
LONGEST_WAIT = 65_536  # steps for which a refit may be put off

TOUCHED = np.dtype(
    [
        ("row", "i8"),
        ("block", "i8"),
        ("cell", "i8"),
        ("multiplier", "f8"),
        ("mean", "f8"),
        ("variance", "f8"),
    ]
)


class Outcomes(NamedTuple):
    codes: Codes
    arms: Ints
    trials: Floats
    successes: Floats
    ages: Floats
    failure_weights: Floats


class Sketches(NamedTuple):
    """What is known of the traffic, whatever its rewards."""

    sightings: NDArray[np.uint32]  # of values with no row: a fingerprint, and a count in 2 bits
    samples: Codes  # [features, SAMPLE] of each number
    company: Floats  # how often two values came together


def most_cells(terms: int) -> int:
    """Return how many cells one outcome can touch."""
    return terms * (1 + ARM_FEATURES)


@inlined
def _seen_enough(sightings: NDArray[np.uint32], key: int) -> bool:
    """Count a sighting. Another value in the same place is counted down, and at 0 replaced."""
    place, fingerprint = key % len(sightings), key >> 33 << 2
    count = sightings[place] & 3
    if count and sightings[place] - count != fingerprint:
        sightings[place] -= 1
        return False
    sightings[place] = fingerprint + (count + 1) % SIGHTINGS
    return bool(count + 1 == SIGHTINGS)


@inlined
def _sample_numbers(effects: Effects, samples: Codes, codes: Codes, columns: Int32s) -> None:
    """Keep an even sample of each number. Each is sampled apart, so no context can be rebuilt."""
    for feature in range(len(columns)):
        about = effects.features[feature]
        if about.numeric and columns[feature] != ABSENT and codes[columns[feature]] != MISSING:
            place = about.seen
            if place >= SAMPLE:
                place = mixed(mixed(1, about.slot), about.seen) % (about.seen + 1)
            if place < SAMPLE:
                samples[feature, place] = codes[columns[feature]]
            about.seen += 1


@inlined
def _add_evidence(effects: Effects, touched: Record, slope: float, curvature: float) -> float:
    """Returns the precision that the cell has gained."""
    sums = effects.rows[touched.row]
    term, cells, lane = effects.terms[sums.term], effects.cells, touched.cell % LANES
    curvature *= touched.multiplier**2
    scale = 1 / (max(1 - curvature * touched.variance, 1e-15) * term.weight)
    precision, pull = cells[touched.block, PRECISION, lane], cells[touched.block, PULL, lane]
    gain = max(curvature * scale, -precision)
    new_precision = precision + gain
    new_pull = pull + touched.multiplier * slope * scale + gain * touched.mean
    cells[touched.block, PRECISION, lane], cells[touched.block, PULL, lane] = (
        new_precision,
        new_pull,
    )
    if touched.cell < FIRST_TAG:
        before = 1 / (1 + term.settled_variance * precision)
        after = 1 / (1 + term.settled_variance * new_precision)
        sums.precision = max(sums.precision + gain * before * after, 0.0)
        sums.pull += new_pull * after - pull * before
        sums.information = max(sums.information + gain, 0.0)
    return float(gain)


@inlined
def _touch_all(
    effects: Effects,
    sightings: NDArray[np.uint32],
    terms: Int32s,
    context: Context,
    arm: int,
    trials: float,
    touched: Records,
) -> int:
    """Note the arm's cell and its tags' in each term, making those that are new. Say how many."""
    count = 0
    for term in terms:
        key, value, multiplier = locate(effects, term, context)
        if multiplier == 0:
            continue
        row, about = find(effects.row_pool, key), effects.terms[term]
        about.trials += trials
        if row == NONE:
            welcome = about.rows < UNCHECKED_ROWS or trials >= SIGHTINGS
            if trials <= 0 or not (welcome or _seen_enough(sightings, key)):
                continue
            row = add_row(effects, term, key, value)
        effects.rows[row].trials += trials
        effects.rows[row].visits += trials
        tagged = arm < len(effects.arm_tags) and about.kind < JOINT
        cell, tags = arm, 0
        while True:
            block, each = reserve_block(effects, row, cell), touched[count]
            each.row, each.block, each.cell, each.multiplier = row, block, cell, multiplier
            each.mean, each.variance = cell_posterior(effects, term, row, block, cell, 1.0)
            count += 1
            if not tagged or effects.arm_tags[arm, tags] == NONE:
                break
            cell, tags = FIRST_TAG + effects.arm_tags[arm, tags], tags + 1
    return count


@inlined
def _learn_outcome(
    effects: Effects, touched: Records, trials: float, successes: float, failure_weight: float
) -> float:
    """Returns the log-odds that were expected. The first cell touched is the arm's in the root."""
    clock, own = effects.clock[0], touched[0]
    if trials > 0 and effects.cells[own.block, PRECISION, own.cell % LANES] == 0:
        level.greet_newcomer(clock, effects.terms[ROOT_TERM].trials)
    share = level.older_share(effects, own.block, own.cell)
    own.mean += share * clock.shift
    own.variance += share**2 * clock.level_variance
    mean, variance = clock.level, 0.0
    for each in touched:
        mean += each.multiplier * each.mean
        variance += each.multiplier**2 * each.variance
    slope, curvature = response(mean, variance, trials, successes, failure_weight)
    effects.arms[own.cell].recent += _add_evidence(effects, own, slope, curvature)
    for each in touched[1:]:
        _add_evidence(effects, each, slope, curvature)
    level.follow(clock, share, slope, curvature)
    return float(mean)


@kernel
def learn_rows(
    effects: Effects,
    sketches: Sketches,
    terms: Int32s,
    context: Context,
    touched: Records,
    outcomes: Outcomes,
    are_single: bool,
    first: int,
    most_rows: int,
    most_blocks: int,
) -> int:
    """Learn from row `first` on, until a refit is due or room is short. Returns where it got to."""
    clock = effects.clock[0]
    for i in range(first, len(outcomes.arms)):
        trials, successes, age = outcomes.trials[i], outcomes.successes[i], outcomes.ages[i]
        full = effects.row_pool.counts[HELD] > most_rows
        full |= effects.block_pool.counts[HELD] > most_blocks
        if full or refit_is_due(effects.clock, trials, age):
            return i
        if age > clock.age:
            fade(effects, age)
        weight = weight_at(clock.age, min(age, clock.age))
        clock.steps += 1
        clock.successes += successes
        level.note_raises(clock, trials, successes)

        read(effects, outcomes.codes[i], context)
        if trials > 0:
            _sample_numbers(effects, sketches.samples, outcomes.codes[i], context.columns)
            note_company(effects, sketches.company, context, trials)
        arm = outcomes.arms[i]
        count = _touch_all(effects, sketches.sightings, terms, context, arm, trials, touched)
        if count == 0:  # A reward for a trial that was never learned
            continue
        if trials == 0:
            # Nothing pushes back on a long series of raises, though the log-odds should grow only
            # as the log of the successes. So each counts by the share of those that came before.
            successes *= 1 - max(clock.raising, 0.0) / (clock.successes + 10)
        effects.arms[arm].tried = 1
        weight /= dispersion(effects.arms[arm])
        mean = _learn_outcome(
            effects,
            touched[:count],
            weight * trials,
            weight * successes,
            outcomes.failure_weights[i],
        )
        if are_single and trials == 1:
            note_reward(effects.arms[arm], mean, successes)
    return len(outcomes.arms)


@inlined
def refit_is_due(clocks: Records, trials: float, age: float) -> bool:
    """Say whether to refit before such a row.

    Trials whose rewards have yet to be raised would look like large effects. So where rewards come
    in batches of their own, a refit waits for the end of one, though not for ever.
    """
    clock = clocks[0]
    overdue = clock.steps - clock.next_refit
    if age > clock.refit_age or overdue > min(clock.next_refit + 4096, LONGEST_WAIT):
        return True
    raises_ended = clock.raising > 0 and trials > 0
    calm = clock.swing < 2 or clock.steps > 4 * clock.raised_at
    settled = calm and clock.raising == 0 and (clock.successes > 0 or clock.steps < 16)
    return bool(overdue >= 0 and (settled or raises_ended))


@inlined
def fade(effects: Effects, age: float) -> None:
    """Move on to a later age. Only the terms' weights change; refits carry them into the cells."""
    clock = effects.clock[0]
    factor = max(weight_at(age, clock.age), 1e-100)
    clock.age, clock.misplaced = age, clock.misplaced * factor**2
    for term in range(len(effects.terms)):
        effects.terms[term].weight *= factor
