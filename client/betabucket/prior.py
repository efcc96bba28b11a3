"""What is believed of a rate before any evidence."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Self

from betabucket._wire import scalars
from betabucket.v1 import types_pb2 as types

_RANGE_MASS = 0.99


@dataclass(frozen=True)
class Prior:
    """Beta(alpha, beta): as if `alpha` successes and `beta` failures had been seen."""

    alpha: float
    beta: float
    is_learned: bool = field(default=False, kw_only=True)

    @classmethod
    def from_mean(cls, mean: float, strength: float) -> Self:
        """A rate of `mean`, held as firmly as `strength` trials would hold it."""
        mean, strength = scalars.number(mean, "mean"), scalars.number(strength, "strength")
        if not 0 < mean < 1:
            raise scalars.unfit("mean", mean, "a rate above 0 and below 1")
        if not 0 < strength < math.inf:
            raise scalars.unfit("strength", strength, "a number of trials above 0")
        return cls(mean * strength, (1 - mean) * strength)

    @classmethod
    def from_range(cls, mean: float, low: float, high: float) -> Self:
        """A rate of `mean` that lies between `low` and `high` with a probability of 99%."""
        given = {"low": low, "mean": mean, "high": high}
        low, mean, high = (scalars.number(value, name) for name, value in given.items())
        if not 0 < low < mean < high < 1:
            raise scalars.refusal("mean", f"0 < low < mean < high < 1 does not hold of {given}")
        weak, strong = 1e-3, 1e12
        while strong / weak > 1 + 1e-9:
            strength = math.sqrt(weak * strong)
            alpha, beta = mean * strength, (1 - mean) * strength
            if _beta_cdf(high, alpha, beta) - _beta_cdf(low, alpha, beta) < _RANGE_MASS:
                weak = strength
            else:
                strong = strength
        # Rounded, so that machines whose last digits differ still declare the same bandit.
        return cls.from_mean(mean, float(f"{strong:.4g}"))

    @classmethod
    def learned(cls) -> Self:
        """Estimate each cell's prior from the rest of the bandit. Its counts stay its own."""
        return cls(0, 0, is_learned=True)

    def __repr__(self) -> str:
        return "Prior.learned()" if self.is_learned else f"Prior({self.alpha!r}, {self.beta!r})"


def prior_message(prior: object, field: str = "prior") -> types.Prior:
    if not isinstance(prior, Prior):
        raise scalars.unfit(field, prior, "a Prior")
    alpha, beta = scalars.number(prior.alpha, field), scalars.number(prior.beta, field)
    return types.Prior(alpha=alpha, beta=beta, learned=prior.is_learned)


def read_prior(message: types.Prior) -> Prior:
    return Prior(message.alpha, message.beta, is_learned=message.learned)


def _beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function: its continued fraction, by Lentz's method."""
    if x > (a + 1) / (a + b + 2):  # the fraction converges quickly only below the mean
        return 1 - _beta_fraction(1 - x, b, a)
    return _beta_fraction(x, a, b)


def _beta_fraction(x: float, a: float, b: float) -> float:
    fraction, upper, lower = 1.0, 1.0, 0.0
    for step in itertools.count(1):
        m = step // 2
        term = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term *= x / ((a + step - 1) * (a + step))
        upper = (1 + term / upper) or 1e-300
        lower = 1 / ((1 + term * lower) or 1e-300)
        fraction *= upper * lower
        if step % 2 and abs(upper * lower - 1) < 1e-12:
            break
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * fraction)
