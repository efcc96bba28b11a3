"""Explored against control.

The two are compared only within a period of constant ratio, so a ramp under a drifting base rate
fakes nothing. Errors come from leaving out one group of units at a time. A unit keeps its group in
either and in every period, so users who return are not mistaken for independent evidence.
"""

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from betabucket.v1.analysis_service_pb2 import Lift, SampleRatio
from betabucket_server.analysis.throttle import steps, stored_cells
from betabucket_server.model.arrays.types import Floats, Ints
from betabucket_server.model.format.decisions import GROUPS
from betabucket_server.model.state.counts.planes import SUCCESSES, TALLY_COLUMN, TALLY_KEY, TRIALS
from betabucket_server.model.state.values.sums import LIFETIME, VALUE_SQUARES, VALUES
from betabucket_server.service.views.view import BanditView, Block

EXPLORED, CONTROL = 0, 1
FEWEST_GROUPS = 10  # with a reward, both explored and in control
_FALSE_ALARMS = 0.04  # over all looks
_FIRST_LOOK = 20  # rewards' worth of information
_MISMATCH = 0.001
_FREEDOM = GROUPS - 1
_REACH = float(stdtrit(_FREEDOM, 0.975))

# Tallies are arrays of [periods, (trials, successes), (explored, control), groups]. Where values
# decide, the sums of values and of their squares follow the successes.
_VALUES, _VALUE_SQUARES = 2, 3


def measure_lift(
    view: BanditView, tallied: Ints, listed: Ints
) -> tuple[Lift | None, SampleRatio | None, dict[int, Lift]]:
    """Return the overall lift, the sample-ratio check, and the lift of each listed bucket."""
    ratios = view.ratios
    if ratios.min() == 1:
        return None, None, {}
    overall = np.zeros((len(ratios), 4 if view.values.decide else 2, 2, GROUPS))
    by_bucket: dict[int, Lift] = {}
    keys, wanted = tallied + TALLY_KEY, np.isin(tallied, listed)
    for step in steps(4 * stored_cells(view, keys)):
        owners, periods, tallies = _unpack(view, view.stored(keys[step]))
        np.add.at(overall, periods, tallies)
        chosen = wanted[step][owners]
        firsts = np.flatnonzero(np.diff(owners[chosen], prepend=-1))
        buckets = tallied[step][owners[chosen][firsts]].tolist()
        level = _FALSE_ALARMS / len(tallied)
        by_bucket.update(zip(buckets, lifts(tallies[chosen], firsts, level), strict=True))

    (lift,) = lifts(overall, np.zeros(1, np.int64))
    check = sample_ratio(overall, ratios)
    if check.mismatch:
        lift, by_bucket = _withheld(lift), {key: _withheld(each) for key, each in by_bucket.items()}
    return lift, check, by_bucket


def _unpack(view: BanditView, block: Block) -> tuple[Ints, Ints, Floats]:
    """Return the bucket, the period and the tallies of each (bucket, period) in a block."""
    block = block.only(block.arms < TALLY_COLUMN + 2 * GROUPS * len(view.ratios))
    periods, tally = np.divmod(block.arms - TALLY_COLUMN, 2 * GROUPS)
    starts = (np.diff(block.owners, prepend=-1) != 0) | (np.diff(periods, prepend=-1) != 0)
    sums = block.values[[TRIALS, SUCCESSES]]
    if view.values.decide:
        of_values = view.values.of_cells(block.keys[block.owners], block.arms)[LIFETIME]
        sums = np.vstack([sums, of_values[[VALUES, VALUE_SQUARES]]])
    tallies = np.zeros((np.count_nonzero(starts), len(sums), 2 * GROUPS))
    tallies[np.cumsum(starts) - 1, :, tally] = sums.T
    return block.owners[starts], periods[starts], tallies.reshape(-1, len(sums), 2, GROUPS)


def _withheld(lift: Lift) -> Lift:
    return Lift(explored_trials=lift.explored_trials, control_trials=lift.control_trials)


def lifts(tallies: Floats, firsts: Ints, level: float = _FALSE_ALARMS) -> list[Lift]:
    """A lift for each stretch of periods, the stretches beginning at `firsts`."""
    if not len(firsts):
        return []
    totals = tallies.sum(axis=-1, keepdims=True)
    samples = np.concatenate([totals, totals - tallies], axis=-1)  # All, then each group left out.
    trials, measured = samples[:, 0], _VALUES if tallies.shape[1] > _VALUES else 1
    with np.errstate(divide="ignore", invalid="ignore"):
        # Mantel and Haenszel's weights: a period counts by how well it compares the two.
        requests = trials.sum(axis=1, keepdims=True) + 1e-300
        weights = np.add.reduceat(trials.prod(axis=1, keepdims=True) / requests, firsts)
        shares = (trials[:, ::-1] / requests)[:, None]
        means = np.add.reduceat(samples.clip(0) * shares, firsts) / weights[:, None]
        logs = np.log(means[:, measured, EXPLORED] / means[:, measured, CONTROL])
        estimates, errors = logs[:, 0], np.sqrt(_FREEDOM * logs[:, 1:].var(axis=1))
        if measured == _VALUES:
            errors = np.maximum(errors, _least_errors(np.add.reduceat(totals[..., 0], firsts)))
        credible = abs(estimates) > _bound(errors, level) * errors
        intervals = np.expm1(estimates + np.outer([0, -_REACH, _REACH], errors)).T
    compared = (totals[:, :1] > 0).all(axis=2, keepdims=True)
    rewarded = np.add.reduceat((tallies * compared)[:, measured], firsts) > 0
    enough = (rewarded.sum(axis=-1) >= FEWEST_GROUPS).all(axis=1) & (errors > 1e-12)
    counts = np.add.reduceat(trials[..., 0], firsts).tolist()
    results = [Lift(explored_trials=row[EXPLORED], control_trials=row[CONTROL]) for row in counts]
    for i, lift in enumerate(results):
        if weights[i, 0, 0] > 0:
            lift.explored_rate, lift.control_rate = means[i, 1, :, 0].tolist()
            if measured == _VALUES:
                lift.explored_value, lift.control_value = means[i, _VALUES, :, 0].tolist()
        if enough[i]:
            lift.lift, lift.low, lift.high = intervals[i].tolist()
            lift.credible = bool(credible[i])
    return results


def _least_errors(totals: Floats) -> Floats:
    """The error of a log ratio of values, if a reward's value varies alike on both sides.

    A small side that has missed the largest values seems both poorer and steadier than it is. With
    n trials and s rewards, a side has the variance k/s − 1/n, where k is E[v²] / E[v]².
    """
    trials, rewards, values, squares = totals.transpose(1, 0, 2)
    k = (squares * (rewards / values) ** 2).sum(axis=-1) / rewards.sum(axis=-1)
    return np.asarray(np.sqrt((k[:, None] / rewards - 1 / trials).clip(0).sum(axis=-1)))


def _bound(errors: Floats, level: float) -> Floats:
    """The standard errors that a lift of 0 ever passes with at most this chance, at any look.

    Robbins's normal mixture: z² = (1 + 1/n) · (log(n + 1) − 2·log level), for the information n.
    """
    n = 1 / (_FIRST_LOOK * errors**2)
    z = np.sqrt((1 + 1 / n) * (np.log1p(n) - 2 * np.log(level)))
    return np.asarray(-stdtrit(_FREEDOM, ndtr(-z)))


def sample_ratio(tallies: Floats, ratios: Floats) -> SampleRatio:
    """Test the control group's share, over all periods and in each, as errors could cancel."""
    requests, control = tallies[:, 0].sum(axis=1), tallies[:, 0, CONTROL]
    total = requests.sum()
    if not total:
        return SampleRatio(expected=1 - ratios[-1], p_value=1.0)
    shares = 1 - ratios[:, None]
    expected = requests * shares
    used = requests.any(axis=1)

    def and_overall(by_period: Floats) -> Floats:
        return np.vstack([by_period[used], by_period.sum(axis=0)])

    excess = and_overall(control - expected)
    # With few units in the control group its own spread is too small, so the variance is held up
    # to that of independent requests, and to what the unevenness of the groups says of returns.
    variances = np.maximum.reduce(
        [
            GROUPS * excess.var(axis=1, ddof=1),
            GROUPS * and_overall(requests * np.sqrt(shares * (1 - shares))).var(axis=1, ddof=1),
            and_overall(expected * (1 - shares)).sum(axis=1),
        ]
    )
    gaps = (abs(excess.sum(axis=1)) - 0.5).clip(0) / np.sqrt(variances + 1e-300)
    tests = len(gaps) if len(gaps) > 2 else 1
    p_value = min(float(2 * tests * stdtr(_FREEDOM, -gaps.max())), 1.0)
    return SampleRatio(
        expected=expected.sum() / total,
        observed=control.sum() / total,
        p_value=p_value,
        mismatch=p_value < _MISMATCH,
    )
