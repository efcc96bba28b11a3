"""Divides a bucket's outcomes into periods, in each of which the base rate is seen to be steady.

Arms are compared within periods (`evidence.py`), so long ones find winners soonest. One ends when

- the arms' own rates move together, by Page's CUSUM test of each outcome against its arm's rate;
- an arm is shown that it has not had, whose rate could not show such a move; or
- outcomes begin to come from another source.

It ends only between decisions of different times, and lasts several times as long as outcomes take
to arrive. One that comes after its period has closed is left out of the comparison, which is fair
to all arms, while counting it in the next would favour those that were shown more before. While a
period waits to end, the outcomes of an arm that is new to the bucket are held for the next.
"""

from enum import IntEnum

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Float32s, Floats
from betabucket_server.model.state.counts.evidence import (
    Period,
    dispersion,
    drop_variance_between_periods,
    is_uncompared,
    merge_periods,
    open_counts,
    reliability,
)
from betabucket_server.model.state.counts.planes import (
    CLOSED_SUCCESSES,
    CLOSED_TRIALS,
    EARLIER_SUCCESSES,
    EARLIER_TRIALS,
    WEIGHED_SUCCESSES,
    WEIGHED_TRIALS,
)

_MOVE = 0.2  # in log-odds: what the test is keenest on
_ALARM = 3.0  # a log-likelihood ratio. A steady rate reaches it once in a thousand rewards or so
_FEWEST = 4  # outcomes of the rarer kind, in a period that ends for another source
LAGS = 4  # A period lasts so many times as long as outcomes take to arrive.
_LAG_MEMORY = 32  # outcomes of the rarer kind
# For each cell. Closing visits them all, and in a short period most arms have yet to have a turn.
_TRIALS_FOR_A_MOVE, _OUTCOMES_FOR_A_NEWCOMER = 1 / 8, 2
_BETWEEN_LOADS = 600  # seconds. History with no times that comes closer together is one load.


class Source(IntEnum):
    """0 stands for counts that were stored with no periods."""

    DECISIONS = 1
    TIMED_HISTORY = 2
    UNTIMED_HISTORY = 3  # A load of it is never divided.


@inlined
def watch(
    period: Period,
    values: Floats,
    notes: Float32s,
    cell: int,
    time: float,
    trials: float,
    successes: float,
    unit: float,
) -> None:
    """Hold an outcome against its arm's rate, before any that came with it is learned."""
    if not period.is_watching:
        period.is_watching = 1
        # Misses may come apart from rewards. Then only a later time shows that all have come.
        # If the first part spans many times, the rest is waited for as long as it usually takes.
        if time <= period.latest:
            period.comes_in_parts, period.weigh_after = 1, 0
        elif time - period.opened_at >= period.weigh_after:
            _weigh(period, unit)
            period.weighed_rate = period.successes / period.trials if period.trials > 0 else 0
            period.weigh_after = time - period.opened_at + LAGS * period.lag if period.lag else 0
    open_trials, open_successes = open_counts(values, notes, cell)
    if open_trials == 0:
        period.has_newcomer |= trials > 0
        return
    expected = trials * open_successes / open_trials
    if period.comes_in_parts:  # The parts that have come so far skew every arm's rate alike.
        if period.weighed_rate == 0 or period.successes <= 0:
            return
        expected *= period.weighed_rate * period.trials / period.successes
    if period.late_excess != 0 and period.successes > period.late_excess:
        expected *= period.successes / (period.successes - period.late_excess)
    spread = dispersion(values, notes, cell, unit)
    rarer = min(period.successes, period.trials - period.successes) / (period.trials + 1e-300)
    weight = reliability(open_trials * rarer / (unit * spread))
    period.new_excess += weight * (successes - expected) * (1.0 if spread == 1 else spread**-0.5)
    period.new_trials += weight**2 * abs(trials)


@inlined
def _weigh(period: Period, unit: float) -> None:
    """Add what was watched to the log-likelihood ratios of a rise and of a fall."""
    if period.trials > 0:
        # The rates that it was held against have errors of their own.
        trust = 1 / (1 + period.new_trials * unit / period.trials)
        rate = period.successes / period.trials
        score = _MOVE * trust * period.new_excess
        cost = _MOVE**2 / 2 * trust * period.new_trials * rate * (1 - rate)
        period.rising = max(period.rising + score - cost, 0)
        period.falling = max(period.falling - score - cost, 0)
    period.new_excess = period.new_trials = 0


@inlined
def is_over(period: Period, time: float, now: float, source: int, cells: int, unit: float) -> bool:
    """Whether the period ends before the outcomes that were watched."""
    if not period.is_watching:
        return False
    has_newcomer = period.has_newcomer
    period.is_watching = period.has_newcomer = 0
    if not period.comes_in_parts:
        _weigh(period, unit)
    if not period.source or (period.is_ending and time > period.latest):
        return True
    if period.source == Source.DECISIONS and now - period.opened_at < LAGS * period.lag:
        period.rising = period.falling = 0  # Its rates are still rising with every reward.
        return False
    rarer = min(period.successes, period.trials - period.successes) / unit
    if source != period.source or (source == Source.TIMED_HISTORY and time < period.opened_at):
        return bool(rarer >= _FEWEST)
    if source == Source.UNTIMED_HISTORY and time < period.latest + _BETWEEN_LOADS:
        return False
    ends_for_newcomer = has_newcomer and rarer >= _OUTCOMES_FOR_A_NEWCOMER * cells
    if time <= period.latest:
        missed_most = time - period.opened_at > period.latest - time
        period.is_ending |= ends_for_newcomer and missed_most
        return False
    has_moved = max(period.rising, period.falling) > _ALARM
    return bool(
        ends_for_newcomer or (has_moved and period.trials >= _TRIALS_FOR_A_MOVE * cells * unit)
    )


@kernel
def begin(
    period: Period,
    values: Floats,
    notes: Float32s,
    start: int,
    stop: int,
    time: float,
    unit: float,
) -> None:
    """Merge the open period of a bucket's cells into the closed ones, and open another."""
    for cell in range(start, stop):
        drop_variance_between_periods(values, notes, cell)
    merged, doubt, unrest = merge_periods(values, notes, start, stop, period, unit)
    period.level_doubt, period.unrest = doubt, unrest
    for cell in range(start, stop):
        if period.is_ending and is_uncompared(values, notes, cell):
            notes[cell, EARLIER_TRIALS] = notes[cell, EARLIER_SUCCESSES] = 0  # It was held.
            continue
        scale = unit * dispersion(values, notes, cell, unit)
        notes[cell, CLOSED_TRIALS] = scale * merged[0, cell - start]
        notes[cell, CLOSED_SUCCESSES] = scale * merged[1, cell - start]
        notes[cell, EARLIER_TRIALS] = values[WEIGHED_TRIALS, cell]
        notes[cell, EARLIER_SUCCESSES] = values[WEIGHED_SUCCESSES, cell]
    period.opened_at = period.latest = time
    period.is_ending, period.has_earlier = 0, period.source != 0
    period.trials = period.successes = period.late_excess = period.rising = period.falling = 0
    period.new_trials = period.new_excess = period.weighed_rate = 0
    period.weigh_after = LAGS * period.lag


@inlined
def include(
    period: Period,
    values: Floats,
    notes: Float32s,
    cell: int,
    time: float,
    source: int,
    trials: float,
    successes: float,
    unit: float,
) -> None:
    """Count an outcome in the open period, unless it is too late for that, or held for the next."""
    is_set_aside = period.is_ending and is_uncompared(values, notes, cell)
    if source == Source.DECISIONS and (time < period.latest or period.lag > 0):
        excess = successes - trials * (period.successes / period.trials if period.trials > 0 else 0)
        step = min(abs(excess) / _LAG_MEMORY, 1.0)
        # Rewards weigh as much as misses, and as a rule only one of the two is late.
        period.lag += step * (2 * max(period.latest - time, 0.0) - period.lag)
        if time < period.opened_at and (
            notes[cell, EARLIER_TRIALS] > 0
            or (period.has_earlier and is_uncompared(values, notes, cell))
        ):
            period.late_excess += unit * excess
            is_set_aside = True
    if is_set_aside:
        notes[cell, EARLIER_TRIALS] += unit * trials
        notes[cell, EARLIER_SUCCESSES] += unit * successes
    period.latest, period.source = max(period.latest, time), source
    period.trials += unit * trials
    period.successes += unit * successes


@inlined
def exclude(
    period: Period,
    values: Floats,
    notes: Float32s,
    cell: int,
    time: float,
    trials: float,
    successes: float,
    unit: float,
) -> None:
    """Take outcomes back from the period that had them. That is no move of the base rate.

    The closed periods have been merged, so there each goes at the mean worth of its cell's trials.
    """
    earlier = notes[cell, EARLIER_TRIALS]
    is_open = time >= period.opened_at and open_counts(values, notes, cell)[0] > unit * trials / 2
    if is_open or earlier <= 0:
        period.trials = max(period.trials - unit * trials, 0.0)
        period.successes = min(max(period.successes - unit * successes, 0.0), period.trials)
        return
    worth = notes[cell, CLOSED_TRIALS] / earlier
    for note, weight in ((EARLIER_TRIALS, unit), (CLOSED_TRIALS, unit * worth)):
        notes[cell, note] = max(notes[cell, note] - weight * trials, 0.0)
        left = max(notes[cell, note + 1] - weight * successes, 0.0)
        notes[cell, note + 1] = min(left, notes[cell, note])
