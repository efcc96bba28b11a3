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

from betabucket_server.model.arrays.compiler import vector_kernel
from betabucket_server.model.arrays.types import Bytes, Floats, Int32s, Ints, Words

Scalar = Any  # a NumPy scalar, whose width the compiled code depends on
Singles = NDArray[np.float32]

BLOCK = 1024  # cells: all that a block needs stays in the first two caches
LOWEST_RANK = -(2**62)
SPARE = 1023  # the bits of a rank that say nothing

# A rank is the bits of the odds as a float64, shifted down to widen the exponent.
_SHIFT = 4
_MANTISSA_BITS = 52 - _SHIFT
_ONE, _HALF, _ZERO = float32(1), float32(0.5), float32(0)


# The rows of a workspace's tables. NOISE is (1 + t1) / (1 + t2) − 1, and U judges the proposals.
D1, D2, T1, T2, U, NOISE = range(6)
_ROOM = BLOCK + 48  # Loops run to a whole number of vectors, and rows are not 4 KiB apart.


class Workspace(NamedTuple):
    """A random stream, and scratch space for one block. It is for one thread at a time."""

    stream: Words
    tables: Singles  # one for all the cells, and one for those that are done again
    doubtful: Bytes
    redone: Int32s


def workspace(random: np.random.Generator) -> Workspace:
    stream = random.integers(2**64, size=1, dtype=uint64)
    tables = np.ones((2, NOISE + 1, _ROOM), float32)
    return Workspace(stream, tables, np.zeros(_ROOM, np.uint8), np.zeros(_ROOM, int32))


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
def _fresh_key(stream: Words) -> Scalar:
    stream[0] += uint64(0x9E3779B97F4A7C15)
    return uint32(scramble(stream[0]))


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
def _whole_vectors(count: int) -> int:
    """Round up, so that no loop ends in scalar steps."""
    return (count + 7) & -8


@vector_kernel
def _propose(table: Singles, count: int, stream: Words) -> None:
    """Fill in T1, T2 and U, from a Box-Muller pair. Short loops overlap better than one long."""
    d1, d2, t1, t2, u = table[D1], table[D2], table[T1], table[T2], table[U]
    key = _fresh_key(stream)
    for i in range(_whole_vectors(count)):
        u[i] = _uniform(_random_word(i, key))
    for i in range(_whole_vectors(count)):
        u[i] = max(float32(-2 / 9) * _log(u[i]), _ZERO)
    key = _fresh_key(stream)
    for i in range(_whole_vectors(count)):
        # Double an angle within ±π/4, where short series suffice. One bit picks the half circle.
        word = _random_word(i, key)
        a = float32(int32(word)) * float32(np.pi / 4 / 2**31)
        z = a * a
        sin = a + a * z * (float32(-1 / 6) + z * (float32(1 / 120) + z * float32(-1 / 5060)))
        tail = float32(1 / 24) + z * (float32(-1 / 720) + z * float32(1 / 40320))
        cos = float32(_ONE - (sin + sin) * sin)
        cos = uint32(cos.view(uint32) ^ uint32(word << uint32(31))).view(float32)
        # The roots are taken here so that the divider works while the series are summed.
        t1[i] = (sin + sin) * (_ONE + z * (z * tail - _HALF)) * np.sqrt(u[i] / d1[i])
        t2[i] = cos * np.sqrt(u[i] / d2[i])
    key = _fresh_key(stream)
    for i in range(_whole_vectors(count)):
        u[i] = _uniform(_random_word(i, key))


@vector_kernel
def _log_acceptance(d: Scalar, t: Scalar) -> Scalar:
    """h. Near t = 0 its terms cancel, so there it is summed from the first that survives."""
    tail = float32(1 / 6) + t * (float32(-1 / 7) + t * (float32(1 / 8) + t * float32(-1 / 9)))
    near = -(t * t) * (t * t) * (float32(1 / 4) + t * (float32(-1 / 5) + t * tail))
    far = _log(max(_ONE + t, float32(1e-30))) - t * (_ONE - t * (_HALF - t * float32(1 / 3)))
    return float32(3) * d * (near if abs(t) < float32(0.125) else far)


@vector_kernel
def _draw_noise(count: int, space: Workspace) -> None:
    table, doubtful, cells = space.tables[0], space.doubtful, space.redone
    d1, d2, t1, t2, u, noise = table[D1], table[D2], table[T1], table[T2], table[U], table[NOISE]
    _propose(table, count, space.stream)
    for i in range(_whole_vectors(count)):
        noise[i] = (t1[i] - t2[i]) / (_ONE + t2[i])
        # −h is at most ¾·d·t⁴ / (1 + t) for t under 0, and ¾·d·t⁴ above.
        z1, z2 = t1[i] * t1[i], t2[i] * t2[i]
        bound = float32(0.75) * (d1[i] * z1 * z1 + d2[i] * z2 * z2)
        doubtful[i] = u[i] * (_ONE + min(t1[i], t2[i], _ZERO)) <= bound

    left, eights = 0, doubtful.view(uint64)
    for eight in range(_whole_vectors(count) >> 3):
        if eights[eight]:
            for i in range(8):
                cells[uint64(left)] = 8 * eight + i
                left += doubtful[uint64(8 * eight + i)]
    _redo(left, space)


@vector_kernel
def _redo(left: int, space: Workspace) -> None:
    """Give the doubtful cells the full test: first on the same proposal, then on new ones."""
    whole, table, rejected, cells = space.tables[0], space.tables[1], space.doubtful, space.redone
    d1, d2, t1, t2, u = table[D1], table[D2], table[T1], table[T2], table[U]
    for i in range(left):
        for row in range(NOISE):
            table[row, i] = whole[row, uint32(cells[i])]
    while left:
        for i in range(_whole_vectors(left)):
            # Small values of u reject, as they do under the bound.
            h = _log_acceptance(d1[i], t1[i]) + _log_acceptance(d2[i], t2[i])
            rejected[i] = _log(max(_ONE - u[i], float32(2.0**-26))) > h
        kept = uint64(0)
        for i in range(left):
            whole[NOISE, uint32(cells[i])] = (t1[i] - t2[i]) / (_ONE + t2[i])
            cells[kept], d1[kept], d2[kept] = cells[i], d1[i], d2[i]
            kept += uint64(rejected[i])
        left = int(int64(kept))
        _propose(table, left, space.stream)


@vector_kernel
def _shrink_small_shapes(alphas: Floats, betas: Floats, ranks: Ints, space: Workspace) -> None:
    """Multiply the odds by U^(1/α) / V^(1/β), as 2^whole · growth, for shapes under 1."""
    table, count = space.tables[1], len(ranks)
    shapes, powers, wholes = table[D1], table[T1], table[T2]
    powers[: _whole_vectors(count)] = 0
    for is_beta in range(2):
        given, sign, small = betas if is_beta else alphas, float32(1 - 2 * is_beta), 0
        for i in range(count):
            shapes[i] = given[i] if given[i] < 1 else np.inf
            small += given[i] < 1
        key = _fresh_key(space.stream)
        for i in range(_whole_vectors(count) if small else 0):
            powers[i] += sign * _log(_uniform(_random_word(i, key))) / shapes[i]
    for i in range(_whole_vectors(count)):
        wholes[i] = np.floor(powers[i] * float32(1.4426950408889634) + _HALF)
        r = powers[i] - wholes[i] * float32(0.6931471805599453)
        tail = float32(1 / 6) + r * (
            float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
        )
        powers[i] = _ONE + r * (_ONE + r * (_HALF + r * tail))
    for i in range(count):
        odds = float64(int64(ranks[i] << _SHIFT).view(float64) * powers[i])
        ranks[i] = (odds.view(int64) >> _SHIFT) + (int64(int32(wholes[i])) << _MANTISSA_BITS)


@vector_kernel
def _draw_block(alphas: Floats, betas: Floats, ranks: Ints, space: Workspace) -> None:
    table = space.tables[0]
    d1, d2, noise = table[D1], table[D2], table[NOISE]
    small = int64(0)
    for i in range(len(ranks)):
        first = alphas[i] + (2 / 3 if alphas[i] < 1 else -1 / 3)
        second = betas[i] + (2 / 3 if betas[i] < 1 else -1 / 3)
        d1[i], d2[i], ranks[i] = first, second, float64(first / second).view(int64)
        small |= int64(alphas[i] < 1) | int64(betas[i] < 1)
    _draw_noise(len(ranks), space)
    # Ten bits above the spare ones, and still far below the noise, break ties at random.
    tie_breaker = int64(_fresh_key(space.stream))
    for i in range(len(ranks)):
        change = 1 + float64(noise[i])
        odds = float64(int64(ranks[i]).view(float64) * (change * change * change))
        rank = int64(odds.view(uint64) >> uint64(_SHIFT))
        ranks[i] = rank & -(2**20) | ((i ^ tie_breaker) & 1023) << 10
    if small:
        _shrink_small_shapes(alphas, betas, ranks, space)


@vector_kernel
def draw(alphas: Floats, betas: Floats, ranks: Ints, space: Workspace) -> None:
    """Fill `ranks` with a draw from each Beta(alphas[i], betas[i])."""
    for start in range(0, len(ranks), BLOCK):
        stop = min(start + BLOCK, len(ranks))
        _draw_block(alphas[start:stop], betas[start:stop], ranks[start:stop], space)
