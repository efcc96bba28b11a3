"""The chance that each row's chosen arm had of the highest draw, for many rows at once.

    P(c is chosen) = ∫ f_c · R        R = Πⱼ≠c Fⱼ, the chance that all its rivals draw lower

Each row marches down the logit scale from above all its arms, with every Fⱼ falling from 1 as it
goes. A step is as long as the sharpest density near it allows, and is integrated from the value
and two derivatives at each end. `LANES` rows march side by side, so the loops over them vectorise.

Under the cap, R is averaged over the sets of arms that were lately in debt (`debts.py`).
"""

import math
from typing import Any

import numpy as np

from betabucket_server.model.arrays.compiler import long_kernel, reducing_kernel, vector_kernel
from betabucket_server.model.arrays.types import Floats, Ints, Records
from betabucket_server.model.choosing.probability.contests import Contests
from betabucket_server.model.choosing.probability.debts import Debts, chance_as_least_in_debt
from betabucket_server.model.choosing.probability.densities import exp, height_and_peak, log_rates

LEAST_CHANCE = 1e-9
LANES = 32
_TOLERANCE = 1e-4  # The march ends when what is left is this small a part of the chance.
_DEPTH = 9.0  # Where a lone density's log is further below its peak, steps may be longer.
_STEP = 1.9  # the most by which the log of a density that is near may change in a step
_GROWTH = 1.4  # from one step to the next

Record = Any
Curve = tuple[float, float, float]  # a value, and its first two derivatives


def _lanes(names: str) -> np.dtype[np.void]:
    return np.dtype([(name, "f8", LANES) for name in names.split()], align=True)


# One arm of each row; the first is the chosen. `below` is F, and f1 and f2 are f's derivatives.
_ARM = _lanes("a b peak height debtor below f f1 f2")
# Each row's march. r is R, and g is f_c·R. `sharpness` is 1 / (the longest step allowed)².
_MARCH = _lanes("z step bend going log_p log_q p q sharpness r r1 r2 g g1 g2 chance")


def chances_of(chosen: Ints, contests: Contests, debts: Debts, widest: int) -> Floats:
    """Return the chance of each row's chosen arm. A row of over `widest` arms gets NaN."""
    # Made here: in a kernel, an array is freed though one of its records is still in use.
    widths = np.diff(contests.bounds[: len(chosen) + 1])
    arms = np.empty(widths.max(initial=0, where=widths <= widest), _ARM)
    return _chances(chosen, contests, debts, widest, arms, np.empty(1, _MARCH))


@long_kernel
def _chances(
    chosen: Ints, contests: Contests, debts: Debts, widest: int, arms: Records, marches: Records
) -> Floats:
    chances, bounds = np.ones(len(chosen)), contests.bounds
    rows, count = np.empty(len(chosen), np.int64), 0
    for row in range(len(chosen)):
        width = bounds[row + 1] - bounds[row]
        if width > widest:
            chances[row] = np.nan
        elif width > 1:
            rows[count], count = row, count + 1
    slots, march = len(arms), marches[0]
    by_set = np.empty((3, debts.shares.shape[1]))
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for lane in range(lanes):
            row = rows[first + lane]
            _begin(march, arms, lane, contests, row, chosen[row], debts)
        marching = True
        while marching:
            _descend(march, lanes)
            for slot in range(slots):
                _follow(march, arms[slot], lanes, _DEPTH + math.log(slots))
            for slot in range(1, slots):
                _add_rival(march, arms[slot], lanes)
            for lane in range(lanes if len(debts.arms) else 0):
                if march.going[lane]:
                    shares = debts.shares[debts.kinds[rows[first + lane]]]
                    _add_debtors(march, arms, lane, debts, shares, by_set)
            marching = _integrate(march, arms[0], lanes)
        for lane in range(lanes):
            row = rows[first + lane]
            offered = contests.arms[bounds[row] : bounds[row + 1]]
            chance = march.chance[lane] + chance_as_least_in_debt(row, chosen[row], offered, debts)
            chances[row] = min(chance, 1.0) if chance > LEAST_CHANCE else LEAST_CHANCE
    return chances


@vector_kernel
def _begin(
    march: Record, arms: Records, lane: int, contests: Contests, row: int, chosen: int, debts: Debts
) -> None:
    """Lay out a row's arms, and start above them all, by Chernoff's bounds on G(α) and G(β)."""
    rivals, odds, least_b, largest_a = 0, 0.0, 1e300, 1.0
    for cell in range(contests.bounds[row], contests.bounds[row + 1]):
        is_rival = contests.arms[cell] != chosen
        rivals += is_rival
        arm, a, b = arms[rivals * is_rival], contests.alphas[cell], contests.betas[cell]
        arm.a[lane], arm.b[lane] = a, b
        arm.height[lane], arm.peak[lane] = height_and_peak(a, b)
        arm.debtor[lane] = debts.places[contests.arms[cell]] if len(debts.arms) else -1
        odds = max(odds, (a + math.sqrt(30 * a) + 12) / b)
        least_b, largest_a = min(least_b, b), max(largest_a, a)
    for arm in arms[rivals + 1 :]:  # These have no density, and so never fall.
        arm.a[lane] = arm.b[lane] = arm.height[lane] = 0
        arm.peak[lane], arm.debtor[lane] = 1e3, -1
    for arm in arms:
        arm.below[lane], arm.f[lane], arm.f1[lane], arm.f2[lane] = 1, 0, 0, 0
    march.z[lane] = math.log(odds) + math.sqrt(12 / least_b) + 15 / least_b
    march.bend[lane], march.going[lane] = math.log(largest_a), 1
    march.step[lane] = march.chance[lane] = march.g[lane] = march.g1[lane] = march.g2[lane] = 0


@vector_kernel
def _descend(march: Record, lanes: int) -> None:
    for lane in range(lanes):
        if march.going[lane]:
            march.z[lane] -= march.step[lane]
            march.log_p[lane], march.log_q[lane] = log_rates(march.z[lane])
    for lane in range(lanes):
        march.p[lane], march.q[lane] = exp(march.log_p[lane]), exp(march.log_q[lane])
        march.sharpness[lane], march.r[lane], march.r1[lane], march.r2[lane] = 0, 1, 0, 0


@vector_kernel
def _area(step: float, upper: Curve, lower: Curve) -> float:
    """Hermite's rule, which is exact up to the fifth degree."""
    bends = (lower[1] - upper[1]) * 0.1 + step * (lower[2] + upper[2]) * (1 / 120)
    return step * ((lower[0] + upper[0]) * 0.5 + step * bends)


@vector_kernel
def _times(u: Curve, v: Curve) -> Curve:
    return u[0] * v[0], u[1] * v[0] + u[0] * v[1], u[2] * v[0] + 2 * u[1] * v[1] + u[0] * v[2]


@vector_kernel
def _follow(march: Record, arm: Record, lanes: int, near: float) -> None:
    """Bring an arm down to z, and limit the next step. ln f has a slope s, and s′ = −v."""
    for lane in range(lanes):
        a, b, p, q = arm.a[lane], arm.b[lane], march.p[lane], march.q[lane]
        depth = arm.peak[lane] - a * march.log_p[lane] - b * march.log_q[lane]
        s, v = a * q - b * p, (a + b) * p * q
        f = exp(arm.height[lane] - depth) * (depth < 50)
        curve = f, f * s, f * (s * s - v)
        before = arm.f[lane], arm.f1[lane], arm.f2[lane]
        below = arm.below[lane] - _area(march.step[lane], before, curve)
        # Under the mode, f·s / (s² + v) ≤ F ≤ f / s. That keeps a small F's relative error small.
        unit = f / max(s * (s * s + v), 1e-300)
        bounded = min(max(below, unit * s * s), unit * (s * s + v))
        arm.below[lane] = bounded if s > 0 else below
        arm.f[lane], arm.f1[lane], arm.f2[lane] = curve
        # ln f is concave, so in a step it rises by at most |s|·step.
        rise = _STEP + max(0.0, (depth - near) * 0.5, depth - near - 12)
        march.sharpness[lane] = max(march.sharpness[lane], (s * s + 5 * v) / (rise * rise))


@vector_kernel
def _add_rival(march: Record, arm: Record, lanes: int) -> None:
    for lane in range(lanes):
        free = arm.debtor[lane] < 0
        below, f, f1 = arm.below[lane], arm.f[lane], arm.f1[lane]
        rival = below if free else 1.0, f if free else 0.0, f1 if free else 0.0
        so_far = march.r[lane], march.r1[lane], march.r2[lane]
        march.r[lane], march.r1[lane], march.r2[lane] = _times(so_far, rival)


@reducing_kernel
def _add_debtors(
    march: Record, arms: Records, lane: int, debts: Debts, shares: Floats, by_set: Floats
) -> None:
    """Multiply R by Σ over the sets in which c is free: their share · Π F of their free debtors."""
    r, r1, r2, own = by_set[0], by_set[1], by_set[2], int(arms[0].debtor[lane])
    for i in range(len(r)):
        r[i], r1[i], r2[i] = shares[i] * (debts.free[own, i] if own >= 0 else 1.0), 0, 0
    for arm in arms[1:]:
        if arm.debtor[lane] >= 0:
            free = debts.free[int(arm.debtor[lane])]
            below, f, f1 = arm.below[lane], arm.f[lane], arm.f1[lane]
            for i in range(len(r)):
                rival = 1 - free[i] + free[i] * below, free[i] * f, free[i] * f1
                r[i], r1[i], r2[i] = _times((r[i], r1[i], r2[i]), rival)
    total = total1 = total2 = 0.0
    for i in range(len(r)):
        total, total1, total2 = total + r[i], total1 + r1[i], total2 + r2[i]
    so_far = march.r[lane], march.r1[lane], march.r2[lane]
    march.r[lane], march.r1[lane], march.r2[lane] = _times(so_far, (total, total1, total2))


@vector_kernel
def _integrate(march: Record, chosen: Record, lanes: int) -> bool:
    """Add the last step to the chances, and choose the next. Says whether any row goes on."""
    marching = 0
    for lane in range(lanes):
        step, rivals = march.step[lane], (march.r[lane], march.r1[lane], march.r2[lane])
        curve = _times((chosen.f[lane], chosen.f1[lane], chosen.f2[lane]), rivals)
        march.chance[lane] += _area(step, (march.g[lane], march.g1[lane], march.g2[lane]), curve)
        march.g[lane], march.g1[lane], march.g2[lane] = curve
        left = chosen.below[lane] * march.r[lane]
        goes_on = left > _TOLERANCE * max(march.chance[lane], LEAST_CHANCE)
        goes_on &= march.going[lane] > 0
        # Densities bend between z = 0 and ln α, and the highest of many is sharper than any one.
        z, fall = march.z[lane], march.r1[lane] / (2.5 * max(march.r[lane], 1e-300))
        stride = 1.2 + max(z - march.bend[lane], -z, 0.0) / 3
        longest = min(stride, 1 / math.sqrt(max(march.sharpness[lane], fall * fall)))
        march.step[lane] = min(longest, _GROWTH * step if step else longest) if goes_on else 0.0
        march.going[lane] = goes_on
        marching += goes_on
    return marching > 0
