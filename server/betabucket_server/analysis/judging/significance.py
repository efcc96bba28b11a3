"""Tests of a lead that allow for repeated looks, and for many buckets."""

import numpy as np
from scipy.special import ndtr, rel_entr

from betabucket_server.model.arrays.types import Flags, Floats

# With the charges in `p_value`, this names one of two equal arms in about one run in twenty,
# however often it is looked at. benchmarks/verdicts.py measures that.
FALSE_ALARMS = 0.0047
_EARLY = 100  # outcomes of the rarer kind
_MOST_LENIENCY = 3


def z_score(first: Floats, second: Floats) -> Floats:
    """How far `first` is ahead, and 0 if it is not. Each is [trials, successes].

    It is the root of a likelihood-ratio test with a continuity correction, which holds up for
    rare rewards.
    """
    (n1, s1), (n2, s2) = first, second
    n, s = n1 + n2 + 1e-300, s1 + s2
    excess = np.maximum(s1 - n1 * s / n - 0.5, 0)
    expected = np.array([n1 * s, n1 * (n - s), n2 * s, n2 * (n - s)]).clip(0) / n
    observed = (expected + np.outer([1, -1, -1, 1], excess)).clip(0)
    deviance = 2 * rel_entr(observed, expected).sum(axis=0)
    return np.where(excess > 0, np.sqrt(deviance.clip(0)), 0.0)


def p_value(first: Floats, second: Floats) -> Floats:
    """One-sided, that `first` has no higher a rate than `second`, whenever one looks.

    Chance has a new try each time that the evidence I of the pair doubles, so z² is charged
    4·log(log I / log 100) beyond I = 100, which keeps the sum of all tries finite. It is charged up
    to 2 more while the arms have like traffic, since a lead is then often a passing one.
    """
    (n1, s1), (n2, s2) = first, second
    n, s = n1 + n2 + 1e-300, s1 + s2
    information = n1 * n2 / n * s * (n - s) / n / n
    looks = 4 * np.log(np.log(np.maximum(information, _EARLY)) / np.log(_EARLY))
    balance = 2 * np.sqrt(4 * n2 / (n1 + 4 * n2 + 1e-300))
    return np.asarray(ndtr(-np.sqrt((z_score(first, second) ** 2 - looks - balance).clip(0))))


def screen(p_values: Floats, level: float) -> Flags:
    """Benjamini and Hochberg's rule: about `level` of those that pass, at most, pass by chance."""
    return _step_up(p_values, level * np.arange(1, len(p_values) + 1) / max(len(p_values), 1))


def screen_leads(p_values: Floats, level: float) -> Flags:
    """As `screen`, but up to three times as lenient where several pass, and never above `level`.

    The level allows for a lone lead that is lucky at some look. Several are seldom lucky at once.
    """
    ranks = np.arange(1, len(p_values) + 1)
    shares = ranks * np.minimum(ranks, _MOST_LENIENCY) / max(len(p_values), 1)
    return _step_up(p_values, level * np.minimum(shares, 1))


def _step_up(p_values: Floats, bounds: Floats) -> Flags:
    ordered = np.sort(p_values)
    return np.asarray(p_values <= ordered[ordered <= bounds].max(initial=-1.0))
