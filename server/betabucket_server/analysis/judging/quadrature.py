"""The chance that each of several Beta variables is the highest, and the highest's mean.

    P(i is best) = ∫ fᵢ · Πⱼ≠ᵢ Fⱼ

The integral is taken over z = logit(rate). It marches down from the top in Gauss-Legendre panels,
each as narrow as the sharpest density in it asks, and builds each Fⱼ from the same nodes. An arm
costs next to nothing until the march reaches it, and the march ends once the highest variable
cannot lie lower.
"""

import math

import numpy as np
from numpy.polynomial import legendre

from betabucket_server.model.arrays.compiler import kernel, long_kernel, reducing_kernel
from betabucket_server.model.arrays.types import Floats, Ints
from betabucket_server.model.choosing.probability.densities import exp, height_and_peak, log_rates

_ORDER = 6
_DEPTH = 16.0  # A density is nil where its log is this far below its peak.
_NEGLIGIBLE = 1e-7

# The rows of the workspace. These have a place for each arm of a bucket:
_TOP, _ENTRY, _HEIGHT, _PEAK = range(4)
# and these for each arm that the march has reached, so that their loops can be vectorised.
_ARM, _A, _B, _SCALE, _CREST, _BELOW, _CHANCE, _DENSITY = range(4, 12)
_HAZARD = _DENSITY + _ORDER
_ROWS = _HAZARD + _ORDER


def _rule() -> tuple[Floats, Floats]:
    """Nodes on [0, 1], and the weights that integrate from 0 to each node and, last, to 1."""
    nodes, _ = legendre.leggauss(_ORDER)
    cardinals = np.linalg.inv(legendre.legvander(nodes, _ORDER - 1))
    partial = legendre.legval(np.append(nodes, 1), legendre.legint(cardinals, lbnd=-1)).T
    return (nodes + 1) / 2, np.ascontiguousarray(partial / 2)


_NODES, _WEIGHTS = _rule()


@long_kernel
def compare(bounds: Ints, alphas: Floats, betas: Floats) -> tuple[Floats, Floats]:
    """Return each cell's chance of being best and expected loss, within `bounds[b]:bounds[b+1]`."""
    chances, losses = np.zeros(len(alphas)), np.empty(len(alphas))
    work, nodes = np.empty((_ROWS, len(alphas))), np.empty((2, _ORDER))
    for bucket in range(len(bounds) - 1):
        first, count = bounds[bucket], bounds[bucket + 1] - bounds[bucket]
        z = -math.inf
        for i in range(count):
            outline = _outline(alphas[first + i], betas[first + i])
            work[_TOP, i], work[_ENTRY, i], work[_HEIGHT, i], work[_PEAK, i] = outline
            z = max(z, work[_TOP, i])

        reached = int(np.int64(0))  # A literal 0 would compile the callees twice.
        highest, remaining = 0.0, 1.0 if count else 0.0
        while remaining > _NEGLIGIBLE:
            width = _panel_width(z, work, reached, remaining)
            if width == 0:
                break
            for i in range(count):
                width = min(width, abs(z - work[_TOP, i]) + work[_ENTRY, i])
            for i in range(count):
                if work[_TOP, i] > z - width:
                    work[_TOP, i], work[_ARM, reached] = -math.inf, first + i
                    work[_A, reached], work[_B, reached] = alphas[first + i], betas[first + i]
                    work[_SCALE, reached] = work[_HEIGHT, i] - work[_PEAK, i]
                    work[_CREST, reached] = work[_PEAK, i]
                    work[_BELOW, reached], work[_CHANCE, reached] = 1.0, 0.0
                    reached += 1
            for k in range(_ORDER):
                nodes[0, k], nodes[1, k] = log_rates(z - width * _NODES[k])
            gained, remaining = _panel(width, nodes, work, reached)
            highest += gained
            z -= width

        total = 0.0
        for i in range(reached):
            total += work[_CHANCE, i]
        for i in range(reached):
            chances[int(work[_ARM, i])] = work[_CHANCE, i] / total
        for i in range(first, first + count):
            loss = highest / total - alphas[i] / (alphas[i] + betas[i])
            losses[i] = loss if loss > 0 and chances[i] < 1 else 0.0
    return chances, losses


@kernel
def _outline(a: float, b: float) -> tuple[float, float, float, float]:
    """Return the z above which a density is nil, how far a panel may reach past that, and the
    log of its peak, scaled and not.
    """
    n, (height, peak) = a + b, height_and_peak(a, b)
    top = math.log((a + math.sqrt(2 * _DEPTH * a * n / b) + _DEPTH / 2) / b)
    while True:  # Newton's method, which cannot stray on a concave function
        log_p, log_q = log_rates(top)
        gap = a * log_p + b * log_q - peak + _DEPTH
        slope = a * math.exp(log_q) - b * math.exp(log_p)
        top -= gap / slope
        if not abs(gap) > 2:
            return top, min(-7 / slope, 1.0), height, peak


@kernel
def _panel_width(z: float, work: Floats, reached: int, remaining: float) -> float:
    """How far down from z one panel can go; 0 if some arm is certain to lie above z."""
    log_p, log_q = log_rates(z)
    p, q, crowd = math.exp(log_p), math.exp(log_q), math.log(reached + 1.0)
    sharpest, fall, largest = 0.0, 0.0, 1.0
    for i in range(reached):
        a, b = work[_A, i], work[_B, i]
        slope, depth = a * q - b * p, work[_CREST, i] - a * log_p - b * log_q
        if slope > 0 and depth > _DEPTH:
            return 0.0
        climb = slope / (3.5 + max(depth - crowd, 0.0) / 2)  # Far tails can be taken in strides.
        sharpest = max(sharpest, (a + b) * p * q / (3 + depth / 2) + climb * climb)
        largest = max(largest, a)
        fall += work[_HAZARD + _ORDER - 1, i]
    # Densities bend between z = 0 and log α, and are plain exponentials far from there.
    stride = 1.5 + max(-z, z - math.log(largest), 0.0) / 4
    # The highest of many is sharper than any one of them.
    return 1 / max(math.sqrt(sharpest), 1 / stride, fall / (1.5 - math.log(remaining) / 2))


@reducing_kernel
def _panel(width: float, nodes: Floats, work: Floats, reached: int) -> tuple[float, float]:
    """Add a panel to the chances. Returns its part of the highest's mean, and the mass left."""
    for k in range(_ORDER):
        log_p, log_q = nodes[0, k], nodes[1, k]
        for i in range(reached):
            power = work[_A, i] * log_p + work[_B, i] * log_q + work[_SCALE, i]
            work[_DENSITY + k, i] = exp(power)
    gained = all_below = 0.0
    for k in range(_ORDER + 1):
        all_below, hazards = 1.0, 0.0
        cdf = work[_HAZARD + k if k < _ORDER else _BELOW]
        for i in range(reached):
            passed = 0.0
            for m in range(_ORDER):
                passed += _WEIGHTS[k, m] * work[_DENSITY + m, i]
            cdf[i] = max(work[_BELOW, i] - width * passed, 1e-30)
            all_below *= cdf[i]
        if k < _ORDER:
            weight = all_below * width * _WEIGHTS[_ORDER, k]
            for i in range(reached):
                cdf[i] = work[_DENSITY + k, i] / cdf[i]
                work[_CHANCE, i] += weight * cdf[i]
                hazards += cdf[i]
            gained += weight * hazards * math.exp(nodes[0, k])
    return gained, all_below
