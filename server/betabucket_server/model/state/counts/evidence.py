"""What a bucket's counts are worth for comparing its arms, when the base rate moves.

An arm's log-odds are θ in the closed periods and θ + δ in the open one. The shift δ is the same for
all arms, and only an arm that ran in both says anything of it. If an arm has the information
c = n·p·(1 − p) from the closed periods and t from the open one, and u = t / (c + t), then

    e^δ = Mantel and Haenszel's odds ratio      var δ = 1 / Σ c·u
    var(θa − θb) = 1/(ca + ta) + 1/(cb + tb) + (ua − ub)² · var δ

Each arm takes the last term against the best-known arm, so that arms can be compared as if they
were independent (Firth's quasi-variances). The result is stated as trials and successes at the
bucket's average base rate. With one period and rewards of 0 or 1, those are the counts themselves.
"""

from typing import Any, NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel, long_kernel
from betabucket_server.model.arrays.grid import Piece
from betabucket_server.model.arrays.types import Float32s, Floats, Ints, Records
from betabucket_server.model.state.counts.planes import (
    CLOSED_SUCCESSES,
    CLOSED_TRIALS,
    EARLIER_SUCCESSES,
    EARLIER_TRIALS,
    VARIANCE,
    WEIGHED_SUCCESSES,
    WEIGHED_TRIALS,
)

Period = Any  # one record of `PERIOD`

_ROUNDING = 1e-6  # of a count, in the notes' single precision
COIN_FLIPS = 3  # A cell's dispersion starts from that of so many, as it may have met no outlier.
_LEAST_DISPERSION = 1e-4
_MOST_SHIFT_VARIANCE = 0.5  # An unseen move of the base rate is taken to be about twofold.
_RELIABLE = 8.0
_NOTABLE = 4.0  # a z²
_SHIFTS_REMEMBERED = 8
_ESTABLISHED = 30  # the information at which the arms that ran lately matter more than the rest


class Evidence(NamedTuple):
    """For each cell, the coin flips that would say as much of it, against the other arms."""

    trials: Floats
    successes: Floats
    level_doubts: Floats  # the variance of log-odds that it shares with its whole bucket


def evidence_of(piece: Piece) -> Evidence:
    """Of rows that `WeighedGrid.copy_decayed` gave."""
    return Evidence(*_of_rows(piece.lengths, piece.values, piece.notes, piece.headers))


@long_kernel
def _of_rows(lengths: Ints, values: Floats, notes: Float32s, periods: Records) -> Floats:
    found = np.empty((3, len(notes)))
    start = int(np.int64(0))  # A literal 0 would compile the callees twice.
    for row in range(len(lengths)):
        stop = start + lengths[row]
        merged, doubt, _ = merge_periods(values, notes, start, stop, periods[row], np.float64(1))
        for i in range(lengths[row]):
            found[0, start + i], found[1, start + i] = merged[0, i], merged[1, i]
            found[2, start + i] = doubt
            if is_uncompared(values, notes, start + i):
                found[0, start + i], found[1, start + i] = _worth_alone(values, start + i)
        start = stop
    return found


@inlined
def is_uncompared(values: Floats, notes: Float32s, cell: int) -> bool:
    """Whether no period has counted an outcome of this cell."""
    return bool(notes[cell, CLOSED_TRIALS] == 0 and open_counts(values, notes, cell)[0] == 0)


@inlined
def _worth_alone(values: Floats, cell: int) -> tuple[float, float]:
    """Counts that were made beside no other arm have all the doubt of an unseen move."""
    trials, successes = values[WEIGHED_TRIALS, cell], values[WEIGHED_SUCCESSES, cell]
    information = successes * (trials - successes) / (trials + 1e-300)
    kept = 1 / (1 + information * _MOST_SHIFT_VARIANCE)
    return kept * trials, kept * successes


@inlined
def open_counts(values: Floats, notes: Float32s, cell: int) -> tuple[float, float]:
    """A cell's weighed trials and successes in the open period."""
    trials = values[WEIGHED_TRIALS, cell] - notes[cell, EARLIER_TRIALS]
    if trials <= _ROUNDING * values[WEIGHED_TRIALS, cell]:
        return 0.0, 0.0
    successes = values[WEIGHED_SUCCESSES, cell] - notes[cell, EARLIER_SUCCESSES]
    return trials, min(max(successes, 0.0), trials)


@inlined
def dispersion(values: Floats, notes: Float32s, cell: int, unit: float) -> float:
    """The variance of a cell's rewards, over a coin's of the same mean. A trial weighs `unit`."""
    if notes[cell, VARIANCE] == 0:
        return 1.0
    trials, successes = values[WEIGHED_TRIALS, cell], values[WEIGHED_SUCCESSES, cell]
    if not 0 < successes < trials:
        return 1.0
    seen = min(notes[cell, VARIANCE] * trials**2 / (successes * (trials - successes)), 1.0)
    coins = COIN_FLIPS * unit
    return float(max((trials * seen + coins) / (trials + coins), _LEAST_DISPERSION))


@inlined
def drop_variance_between_periods(values: Floats, notes: Float32s, cell: int) -> None:
    """Rewards differ from one period to the next by the base rate, which is no noise."""
    earlier, (later, successes) = notes[cell, EARLIER_TRIALS], open_counts(values, notes, cell)
    if notes[cell, VARIANCE] > 0 and earlier > 0 and later > 0:
        gap = successes / later - notes[cell, EARLIER_SUCCESSES] / earlier
        between = earlier * later * (gap / (earlier + later)) ** 2
        notes[cell, VARIANCE] = max(notes[cell, VARIANCE] - between, notes[cell, VARIANCE] / 2)


@kernel
def merge_periods(
    values: Floats,
    notes: Float32s,
    start: int,
    stop: int,
    period: Period,
    unit: float,
) -> tuple[Floats, float, float]:
    """The [trials, successes] that a bucket's cells are worth, its `level_doubt` and `unrest`."""
    merged, scales, has_closed = np.empty((2, stop - start)), np.empty(stop - start), False
    for cell in range(start, stop):
        scale = scales[cell - start] = 1 / (unit * dispersion(values, notes, cell, unit))
        trials, successes = open_counts(values, notes, cell)
        merged[0, cell - start], merged[1, cell - start] = scale * trials, scale * successes
        has_closed |= notes[cell, CLOSED_TRIALS] > 0
    if not has_closed:
        return merged, 0.0, 0.0

    closed = np.empty((2, stop - start))
    trials = successes = recent = 0.0
    for cell in range(start, stop):
        closed[0, cell - start] = scales[cell - start] * notes[cell, CLOSED_TRIALS]
        closed[1, cell - start] = scales[cell - start] * notes[cell, CLOSED_SUCCESSES]
        trials += values[WEIGHED_TRIALS, cell]
        successes += values[WEIGHED_SUCCESSES, cell]
        recent += open_counts(values, notes, cell)[0]
    # Rewards that are still to come lower the open period's rates, and not all alike.
    unripe = period.lag / (period.latest - period.opened_at + period.lag + 1e-300)
    overall = (successes + unit / 2) / (trials + unit)
    weights = np.empty(stop - start)
    for cell in range(start, stop):
        scale = min(overall, 1 - overall) * scales[cell - start]
        weights[cell - start] = reliability(scale * notes[cell, EARLIER_TRIALS])
    shift, unrest = _shift(closed, merged, weights, float(period.unrest))
    share, doubt = recent / (trials + 1e-300), float(period.level_doubt)
    doubt = _merge(closed, merged, overall, share, shift, unripe**2, doubt)

    # Outcomes that came too late for their period compare nothing, but belong in every arm's rate.
    if period.late_excess != 0 and 0 < successes - period.late_excess < trials:
        failures, excess = trials - successes, period.late_excess
        odds = successes * (failures + excess), (successes - excess) * failures
        for i in range(stop - start):
            up, down = merged[1, i] * odds[0], (merged[0, i] - merged[1, i]) * odds[1]
            merged[1, i] = merged[0, i] * up / (up + down) if up > 0 else 0.0
    return merged, doubt, unrest


@kernel
def _merge(
    earlier: Floats,
    later: Floats,
    overall: float,
    later_share: float,
    shift: float,
    shift_doubt: float,
    level_doubt: float,
) -> float:
    """Merge the evidence of two periods, each [trials, successes] by arm, into `later`.

    `overall` is the bucket's rate, `later_share` that period's part of the traffic, and `shift` is
    e^δ. `shift_doubt` adds to var δ. Returns what `level_doubt` becomes.
    """
    count = earlier.shape[1]
    trials, successes, information, shares, rates, spreads = np.zeros((6, count))
    # Weights take a rate a little towards the bucket's, or an arm with no reward would have none.
    pull = 0.5 / min(overall, 1 - overall)
    bridge = recent = 0.0
    for i in range(count):
        trials[i], successes[i] = earlier[0, i] + later[0, i], earlier[1, i] + later[1, i]
        if trials[i] > 0:
            n0, n1 = earlier[0, i], later[0, i]
            p0, p1 = _rates(n0, n1, successes[i] / trials[i], shift)
            rates[i] = p0 + later_share * (p1 - p0)
            p0, p1 = _rates(n0, n1, (successes[i] + pull * overall) / (trials[i] + pull), shift)
            rate = p0 + later_share * (p1 - p0)
            c, t = n0 * p0 * (1 - p0), n1 * p1 * (1 - p1)
            information[i], shares[i], spreads[i] = c + t, t / (c + t + 1e-300), rate * (1 - rate)
            bridge, recent = bridge + c * shares[i], recent + t

    variance = min(1 / bridge + shift_doubt, _MOST_SHIFT_VARIANCE)
    best, reference = -1.0, 0.0
    for i in range(count):
        if information[i] > best and (shares[i] > 0 or recent < _ESTABLISHED):
            best, reference = information[i], shares[i]
    for i in range(count):
        kept = information[i] / (1 + information[i] * (shares[i] - reference) ** 2 * variance)
        later[0, i] = kept / spreads[i] if spreads[i] > 0 else trials[i]
        later[1, i] = later[0, i] * rates[i]
    # The bucket's average rate moves with δ by the later period's share of its information.
    p0, p1 = _rates(1 - later_share, later_share, overall, shift)
    c, t = (1 - later_share) * p0 * (1 - p0), later_share * p1 * (1 - p1)
    return (1 - reference) ** 2 * level_doubt + (reference - t / (c + t)) ** 2 * variance


@inlined
def reliability(outcomes: float) -> float:
    """How far an arm with so many of the rarer outcome is trusted to show a move of the base rate.

    A thin arm goes on being shown only if it was lucky, so its rate as a rule falls.
    """
    return (outcomes / (outcomes + _RELIABLE)) ** 2


@inlined
def _shift(earlier: Floats, later: Floats, weights: Floats, unrest: float) -> tuple[float, float]:
    """The ratio of the later odds to the earlier, and what the bucket's `unrest` becomes.

    As arms come and go, errors in it would add up until every rate was far off. So in a period with
    a new arm, δ is believed only as far as 1 − 1/unrest, the share of recent shifts that was not
    chance, or 1 − 4/z² if that is more.
    """
    ups, downs, has_new_arm = 0.0, 0.0, False
    for i in range(earlier.shape[1]):
        if later[0, i] > 0:
            weight = weights[i] / (earlier[0, i] + later[0, i])
            ups += weight * later[1, i] * (earlier[0, i] - earlier[1, i])
            downs += weight * earlier[1, i] * (later[0, i] - later[1, i])
            has_new_arm |= earlier[0, i] == 0
    prior = max(1 / _MOST_SHIFT_VARIANCE - (ups + downs) / 2, 0.1)
    shift = np.log((ups + prior) / (downs + prior))
    squared_score = shift**2 * (ups + downs) / 2
    unrest = unrest or _NOTABLE
    unrest += (min(squared_score, 4 * _NOTABLE) - unrest) / _SHIFTS_REMEMBERED
    if has_new_arm:
        shift *= max(1 - 1 / unrest, 1 - _NOTABLE / (squared_score + 1e-300), 0.0)
    return float(np.exp(shift)), unrest


@inlined
def _rates(n0: float, n1: float, mean: float, shift: float) -> tuple[float, float]:
    """The rates of n0 and n1 trials that have this mean, and odds in the ratio 1 : shift."""
    if not 0 < mean < 1:
        return mean, mean
    # The first odds x solve (1 − mean)·shift·x² + b·x − mean = 0.
    b = (n0 + n1 * shift) / (n0 + n1) - mean * (1 + shift)
    root = np.sqrt(b * b + 4 * (1 - mean) * shift * mean)
    odds = 2 * mean / (root + b) if b > 0 else (root - b) / (2 * (1 - mean) * shift)
    return odds / (1 + odds), shift * odds / (1 + shift * odds)
