"""Exact Beta draws, in loops that LLVM vectorises.

A draw is G(α) / (G(α) + G(β)), for two gamma variates. Each is Marsaglia and Tsang's: with
d = shape − 1/3, a normal x and t = x / √(9d), the proposal d·(1 + t)³ is accepted with probability
exp(h), where h = 3d·(ln(1 + t) − t + t²/2 − t³/3). One uniform decides for both proposals. A bound
on h that needs no logarithm accepts most cells; the few left are gathered, given the full test,
and proposed again until none is left. A shape under 1 is drawn as G(shape + 1)·U^(1/shape).

The noise is float32, but it enters as a relative change to float64 shapes, so a posterior of 1e12
trials keeps its mean and its spread. The result is a rank: an integer that rises with the odds
G(α) / G(β), and has the range to tell apart draws that as floats would both be 0 or 1.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, float64, int32, int64, uint32, uint64
from numpy.typing import NDArray

from betabucket_server.model.arrays import Bytes, Floats, Int32s, Ints, Words, vector_kernel

Scalar = Any  # a NumPy scalar, whose width the compiled code depends on
Singles = NDArray[np.float32]

BLOCK = 1024  # cells: all that a block needs stays in the first two caches
LOWEST_RANK = -(2**62)

# A rank is the bits of the odds as a float64, shifted down to widen the exponent.
_SHIFT = 4
_MANTISSA_BITS = 52 - _SHIFT
_ONE, _HALF, _ZERO = float32(1), float32(0.5), float32(0)


class Workspace(NamedTuple):
    """A random stream, and scratch space for one block. It is for one thread at a time."""

    stream: Words
    d1: Singles
    d2: Singles
    noise: Singles  # (1 + t1) / (1 + t2) − 1
    doubtful: Bytes
    redo_cells: Int32s
    redo_d1: Singles
    redo_d2: Singles
    redo_noise: Singles


def workspace(random: np.random.Generator) -> Workspace:
    d1, d2, noise, redo_d1, redo_d2, redo_noise = np.ones((6, BLOCK + 32), float32)
    stream = random.integers(2**64, size=1, dtype=uint64)
    doubtful, cells = np.zeros(BLOCK + 32, np.uint8), np.zeros(BLOCK + 32, int32)
    return Workspace(stream, d1, d2, noise, doubtful, cells, redo_d1, redo_d2, redo_noise)


def rates_of(ranks: Ints) -> Floats:
    """Return the draws, from 0 to 1, that the ranks stand for."""
    mantissas = 1 + (ranks & (2**_MANTISSA_BITS - 1)) / 2**_MANTISSA_BITS
    odds: Floats = np.ldexp(mantissas, np.clip((ranks >> _MANTISSA_BITS) - 1023, -1100, 1000))
    return odds / (1 + odds)


def ranks_of(rates: Floats) -> Ints:
    """Return the rank that a draw must pass to be above each rate."""
    inside = np.clip(rates, 0, np.nextafter(1, 0))
    ranks = (inside / (1 - inside)).view(int64) >> _SHIFT
    return np.where(rates <= 0, LOWEST_RANK, np.where(rates >= 1, -LOWEST_RANK, ranks))


@vector_kernel
def scramble(word: Scalar) -> Scalar:
    """The output function of SplitMix64."""
    word = (word ^ (word >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> uint64(27))) * uint64(0x94D049BB133111EB)
    return word ^ (word >> uint64(31))


@vector_kernel
def _fresh_keys(stream: Words) -> tuple[Scalar, Scalar, Scalar]:
    step = uint64(0x9E3779B97F4A7C15)
    first, second = scramble(stream[0] + step), scramble(stream[0] + step + step)
    stream[0] += step + step
    return uint32(first), uint32(first >> uint64(32)), uint32(second)


@vector_kernel
def _random_word(cell: Scalar, key: Scalar) -> Scalar:
    """32 random bits that depend on the cell and the key alone. The casts keep lanes narrow."""
    word = uint32(uint32(cell) * uint32(0x9E3779B9) + key)
    word = uint32(uint32(word ^ (word >> uint32(16))) * uint32(0x21F0AAAD))
    word = uint32(uint32(word ^ (word >> uint32(15))) * uint32(0x735A2D97))
    return uint32(word ^ (word >> uint32(15)))


@vector_kernel
def _uniform(word: Scalar) -> Scalar:
    """In (0, 1]."""
    return float32(int32(word >> uint32(1))) * float32(2.0**-31) + float32(2.0**-32)


@vector_kernel
def _log(x: Scalar) -> Scalar:
    """ln x, from x = m·2ᵉ with m near 1, and the series of ln m = 2·atanh((m − 1) / (m + 1))."""
    bits = float32(x).view(int32)
    exponent = int32(int32(bits - int32(0x3F3504F3)) >> int32(23))
    m = int32(bits - int32(exponent << int32(23))).view(float32)
    s = (m - _ONE) / (m + _ONE)
    z = s * s
    series = float32(2) + z * (float32(2 / 3) + z * (float32(2 / 5) + z * float32(2 / 7)))
    return float32(exponent) * float32(0.6931471805599453) + s * series


@vector_kernel
def _propose(d1: Scalar, d2: Scalar, cell: Scalar, keys: Any) -> tuple[Scalar, Scalar, Scalar]:
    """Return t for both gammas, from a Box-Muller pair, and the uniform that judges them."""
    squared = max(float32(-2 / 9) * _log(_uniform(_random_word(cell, keys[0]))), _ZERO)
    word = _random_word(cell, keys[1])
    # Double an angle within ±π/4, where short series suffice. The lowest bit picks the half circle.
    a = float32(int32(word)) * float32(np.pi / 4 / 2**31)
    z = a * a
    sin = a + a * z * (float32(-1 / 6) + z * (float32(1 / 120) + z * float32(-1 / 5060)))
    cos = _ONE + z * (float32(-1 / 2) + z * (float32(1 / 24) + z * float32(-1 / 720)))
    cos += z * z * z * z * float32(1 / 40320)
    t1 = np.sqrt(squared / d1) * (sin + sin) * cos
    t2 = np.sqrt(squared / d2) * (_ONE - (sin + sin) * sin)
    t2 = uint32(float32(t2).view(uint32) ^ uint32(word << uint32(31))).view(float32)
    return t1, t2, _uniform(_random_word(cell, keys[2]))


@vector_kernel
def _rejection_bound(d: Scalar, t: Scalar) -> Scalar:
    """At least −h, and so at least the probability of rejection. Huge where t ≤ −1."""
    return float32(0.75) * d * (t * t) * (t * t) / max(min(_ONE + t, _ONE), float32(1e-20))


@vector_kernel
def _log_acceptance(d: Scalar, t: Scalar) -> Scalar:
    """h. Near t = 0 its terms cancel, so there it is summed from the first that survives."""
    tail = float32(1 / 6) + t * (float32(-1 / 7) + t * (float32(1 / 8) + t * float32(-1 / 9)))
    near = -(t * t) * (t * t) * (float32(1 / 4) + t * (float32(-1 / 5) + t * tail))
    far = _log(max(_ONE + t, float32(1e-30))) - t * (_ONE - t * (_HALF - t * float32(1 / 3)))
    return float32(3) * d * (near if abs(t) < float32(0.125) else far)


@vector_kernel
def _offset_shape(shape: Scalar) -> Scalar:
    return shape + (2 / 3 if shape < 1 else -1 / 3)


@vector_kernel
def _whole_vectors(count: int) -> int:
    """Round up, so that no loop ends in scalar steps. The scratch arrays have the slack."""
    return (count + 15) & -16


@vector_kernel
def _draw_noise(count: int, space: Workspace) -> None:
    d1, d2, noise, doubtful = space.d1, space.d2, space.noise, space.doubtful
    keys = _fresh_keys(space.stream)
    for i in range(_whole_vectors(count)):
        t1, t2, u = _propose(d1[i], d2[i], i, keys)
        noise[i] = (t1 - t2) / (_ONE + t2)
        doubtful[i] = u <= _rejection_bound(d1[i], t1) + _rejection_bound(d2[i], t2)

    cells, left = space.redo_cells, uint64(0)
    eights = doubtful.view(uint64)
    for eight in range((count + 7) >> 3):
        if eights[eight]:
            for i in range(8 * eight, min(8 * eight + 8, count)):
                cells[left] = i
                left += uint64(doubtful[uint64(i)])
    _redo(int64(left), keys, space)


@vector_kernel
def _redo(left: Scalar, keys: Any, space: Workspace) -> None:
    """Give the doubtful cells the full test: first on the same proposal, then on new ones."""
    cells, d1, d2, noise = space.redo_cells, space.redo_d1, space.redo_d2, space.redo_noise
    rejected = space.doubtful
    while left:
        for i in range(left):
            d1[i], d2[i] = space.d1[uint32(cells[i])], space.d2[uint32(cells[i])]
        for i in range(_whole_vectors(left)):
            t1, t2, u = _propose(d1[i], d2[i], cells[i], keys)
            noise[i] = (t1 - t2) / (_ONE + t2)
            # Small values of u reject, as they do under the bound.
            h = _log_acceptance(d1[i], t1) + _log_acceptance(d2[i], t2)
            rejected[i] = _log(max(_ONE - u, float32(2.0**-26))) > h
        kept = 0
        for i in range(left):
            space.noise[uint32(cells[i])] = noise[i]
            cells[uint64(kept)] = cells[i]
            kept += rejected[i]
        left, keys = kept, _fresh_keys(space.stream)


@vector_kernel
def _shrink_small_shapes(alphas: Floats, betas: Floats, ranks: Ints, space: Workspace) -> None:
    """Multiply the odds by U^(1/α) / V^(1/β), as 2^whole · growth, for shapes under 1."""
    alpha32, beta32, wholes, growths = space.d1, space.d2, space.redo_d1, space.redo_d2
    keys = _fresh_keys(space.stream)
    for i in range(len(ranks)):
        alpha32[i] = alphas[i] if alphas[i] < 1 else np.inf
        beta32[i] = betas[i] if betas[i] < 1 else np.inf
    for i in range(_whole_vectors(len(ranks))):
        power = _log(_uniform(_random_word(i, keys[0]))) / alpha32[i]
        power -= _log(_uniform(_random_word(i, keys[1]))) / beta32[i]
        wholes[i] = np.rint(power * float32(1.4426950408889634))
        r = power - wholes[i] * float32(0.6931471805599453)
        tail = float32(1 / 6) + r * (float32(1 / 24) + r * (float32(1 / 120) + r / float32(720)))
        growths[i] = _ONE + r * (_ONE + r * (_HALF + r * tail))
    for i in range(len(ranks)):
        odds = int64(ranks[i] << _SHIFT).view(float64) * growths[i]
        ranks[i] = (float64(odds).view(int64) >> _SHIFT) + (
            int64(int32(wholes[i])) << _MANTISSA_BITS
        )


@vector_kernel
def _draw_block(alphas: Floats, betas: Floats, ranks: Ints, space: Workspace) -> None:
    d1, d2, noise = space.d1, space.d2, space.noise
    small = 0
    for i in range(len(ranks)):
        d1[i], d2[i] = _offset_shape(alphas[i]), _offset_shape(betas[i])
        small += min(alphas[i], betas[i]) < 1
    _draw_noise(len(ranks), space)
    # The lowest bits, far below the noise, put cells that would tie in a random order.
    tie_breaker = int64(_fresh_keys(space.stream)[0])
    for i in range(len(ranks)):
        change = 1 + float64(noise[i])
        odds = _offset_shape(alphas[i]) / _offset_shape(betas[i]) * (change * change * change)
        ranks[i] = (float64(odds).view(int64) >> _SHIFT) & -1024 | (i ^ tie_breaker) & 1023
    if small:
        _shrink_small_shapes(alphas, betas, ranks, space)


@vector_kernel
def draw(alphas: Floats, betas: Floats, ranks: Ints, space: Workspace) -> None:
    """Fill `ranks` with a draw from each Beta(alphas[i], betas[i])."""
    for start in range(0, len(ranks), BLOCK):
        stop = min(start + BLOCK, len(ranks))
        _draw_block(alphas[start:stop], betas[start:stop], ranks[start:stop], space)
