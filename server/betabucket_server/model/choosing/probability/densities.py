"""Beta densities over z = logit(rate), where each is smooth and log-concave, however skewed.

ln f(z) = α·ln p + β·ln q − peak + height,    for the rate p, and q = 1 − p
"""

import math

from betabucket_server.model.arrays.compiler import inlined, vector_kernel


@inlined
def log_rates(z: float) -> tuple[float, float]:
    """ln p and ln q."""
    shared = math.log1p(math.exp(-abs(z)))
    return (-shared, -z - shared) if z > 0 else (z - shared, -shared)


@inlined
def _stirling_error(x: float) -> float:
    if x > 4:
        return (1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x
    return math.lgamma(x) - (x - 0.5) * math.log(x) + x - 0.5 * math.log(2 * math.pi)


@inlined
def height_and_peak(a: float, b: float) -> tuple[float, float]:
    """The most that ln f and α·ln p + β·ln q reach.

    Stirling's form holds where log-gammas of 1e12 would cancel.
    """
    n = a + b
    height = 0.5 * math.log(a * b / (2 * math.pi * n))
    height += _stirling_error(n) - _stirling_error(a) - _stirling_error(b)
    return height, -a * math.log1p(b / a) - b * math.log1p(a / b)


@vector_kernel
def exp(power: float) -> float:
    """A polynomial of a 64th of the power, squared six times. Unlike `math.exp`, it vectorises."""
    x = max(power, -60.0) / 64
    y = 1 + x * (1 / 6) * (1 + x * (1 / 7) * (1 + x * (1 / 8) * (1 + x * (1 / 9))))
    y = 1 + x * (1 + x / 2 * (1 + x * (1 / 3) * (1 + x / 4 * (1 + x * (1 / 5) * y))))
    for _ in range(6):
        y *= y
    return y
