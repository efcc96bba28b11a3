"""What one outcome says of log-odds that were believed to be N(mean, variance).

`response` returns the slope and the curvature of log P(outcome), as a function of the mean.
"""

import numpy as np

from betabucket_server.model.arrays.compiler import inlined
from betabucket_server.model.priors.features.tables import Record

# The share of an outcome's information that is taken from its squared residual, not expected.
# Without it, one click on a rare value would look like proof of a very large effect.
OBSERVED = 0.1
REMEMBERED = 1 - 1e-4  # of the spread of an arm's rewards, at each one
FAR = 40.0  # log-odds past which a rate is 0 or 1


@inlined
def _logistic(log_odds: float) -> float:
    return float(1 / (1 + np.exp(-log_odds)))


@inlined
def dispersion(arm: Record) -> float:
    """Return the variance of an arm's rewards, over that of coin flips with the same mean.

    The two differ by the mean of y(1 − y), so for rewards of 0 and 1 this is exactly 1. It starts
    at 1 and falls slowly, since a few like rewards do not rule out a rare one that is far off.
    """
    return float((1 + arm.squares) / (1 + arm.squares + arm.slack))


@inlined
def note_reward(arm: Record, mean: float, reward: float) -> None:
    arm.squares = arm.squares * REMEMBERED + (reward - _logistic(mean)) ** 2
    arm.slack = arm.slack * REMEMBERED + reward * (1 - reward)


@inlined
def _at_mode(mean: float, variance: float, trials: float, successes: float) -> tuple[float, float]:
    """Solve z = mean + variance · (successes − trials · logistic(z)), by safeguarded Newton steps.

    Returns the residual and the information there, which is Laplace's method.
    """
    low = max(mean + variance * (successes - trials), min(mean, -FAR))
    high = min(mean + variance * successes, max(mean, FAR))
    mode, step, information = mean, 0.0, 0.0
    for _ in range(60):
        rate = _logistic(mode)
        information = trials * rate * (1 - rate)
        excess = mode - mean - variance * (successes - trials * rate)
        step = excess / (1 + variance * information)
        if abs(step) < 1e-6:
            break
        low, high = (low, mode) if excess > 0 else (mode, high)
        mode = mode - step if low <= mode - step <= high and abs(step) < 2 else (low + high) / 2
    return (mode - step - mean) / variance, information


@inlined
def _of_success(mean: float, variance: float) -> tuple[float, float]:
    residual, information = _at_mode(mean, variance, 1.0, 1.0)
    information += OBSERVED * (residual * residual - information)
    return residual, information / (1 + variance * information)


@inlined
def _of_raise(mean: float, variance: float, amount: float) -> tuple[float, float]:
    """A raise multiplies the likelihood by exp(amount · z), and moves z by amount · variance.

    That overshoots while z is in doubt, so it is damped to move z by less than 1.
    """
    damped = amount / (1 + variance * max(abs(amount), 1.0))
    return damped, damped * OBSERVED / 2 * (1 - 2 * _logistic(mean))


@inlined
def response(
    mean: float, variance: float, trials: float, successes: float, failure_weight: float
) -> tuple[float, float]:
    """A raise takes back a whole failure, so what its place had taken off that one is put back."""
    if trials > 1:
        weighed = trials - (1 - failure_weight) * (trials - successes)
        residual, information = _at_mode(mean, variance, weighed, successes)
        return residual, information / (1 + variance * information)
    slope, curvature, failures = 0.0, 0.0, failure_weight * (trials - successes)
    if trials == 0:
        slope, curvature = _of_raise(mean, variance, successes)
        failures += successes
    elif successes != 0:
        rise, bend = _of_success(mean, variance)
        slope, curvature = successes * rise, successes * bend
    if failures != 0:
        fall, bend = _of_success(-mean, variance)
        slope -= failures * fall
        curvature += failures * bend
    return slope, curvature
