"""What one outcome says of the log-odds that were predicted for it, and of the base rate."""

import numpy as np

from betabucket_server.model.arrays.compiler import inlined
from betabucket_server.model.arrays.types import Floats, Records


@inlined
def logistic(log_odds: float) -> float:
    return float(1 / (1 + np.exp(-log_odds)))


@inlined
def _at_mode(mean: float, variance: float, trials: float, successes: float) -> tuple[float, float]:
    """Laplace's method: solve z = mean + variance · (successes − trials · logistic(z))."""
    low = max(mean + variance * (successes - trials), min(mean, -40.0))
    high = min(mean + variance * successes, max(mean, 40.0))
    mode, information = mean, 0.0
    for _ in range(60):
        rate = logistic(mode)
        information = trials * rate * (1 - rate)
        excess = mode - mean - variance * (successes - trials * rate)
        step = excess / (1 + variance * information)
        if abs(step) < 1e-9:
            break
        low, high = (low, mode) if excess > 0 else (mode, high)
        mode = mode - step if low < mode - step < high else (low + high) / 2
    return (mode - step - mean) / variance, information / (1 + variance * information)


@inlined
def _of_success(mean: float, variance: float, knobs: Floats) -> tuple[float, float]:
    if knobs[3] == 1:
        slope, curvature = _at_mode(mean, variance, 1.0, 1.0)
        information = curvature / (1 - curvature * variance)
        information += knobs[23] * (slope * slope - information)
        return slope, information / (1 + variance * information)
    flattening = 1 / np.sqrt(1 + np.pi / 8 * variance * knobs[24])
    rate = logistic(flattening * mean)
    information = (1 - rate) * (rate + knobs[23] * (1 - 2 * rate))
    damping = 1 / (1 + variance * information)
    return (1 - rate) * damping, information * damping


@inlined
def response(
    mean: float, variance: float, trials: float, successes: float, knobs: Floats
) -> tuple[float, float]:
    """Return the slope and the curvature of log P(outcome), as a function of the mean."""
    if trials > 1:
        return _at_mode(mean, variance, trials, successes)
    slope = curvature = 0.0
    if successes != 0:
        rise, bend = _of_success(mean, variance, knobs)
        slope, curvature = successes * rise, successes * bend
    if successes != trials:
        fall, bend = _of_success(-mean, variance, knobs)
        slope -= (trials - successes) * fall
        curvature += (trials - successes) * bend
    return slope, curvature


@inlined
def follow_level(clock: Records, slope: float, curvature: float, knobs: Floats) -> None:
    """Let the level take its share of an outcome, and loosen it if residuals run one way."""
    if knobs[4] == 0:
        return
    clock.level += clock.level_variance * slope
    clock.level_variance -= clock.level_variance**2 * curvature
    for scale in range(3):
        memory = 8.0 * 6**scale
        fading = 1 / (1 + max(curvature, 0.0) / memory)
        surprise = clock.surprise[scale] * fading + slope
        expected = clock.expected_surprise[scale] * fading**2 + max(curvature, 0.0)
        if surprise**2 > knobs[4] * (expected + 2 + abs(surprise) / 3):
            shift = (surprise / (2 * expected + 4)) ** 2
            clock.level_variance = max(clock.level_variance, min(shift, 1.0))
            clock.drift = max(clock.drift, knobs[5] * min(shift, 1.0) / memory)
            surprise = expected = 0.0
        clock.surprise[scale], clock.expected_surprise[scale] = surprise, expected
    if curvature > 0:
        clock.level_variance = min(clock.level_variance + clock.drift * curvature, 1.0)
        clock.drift /= 1 + curvature / 1000
