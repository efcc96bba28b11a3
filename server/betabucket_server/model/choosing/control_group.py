"""Which requests the bandit decides, and which are the control group."""

import numpy as np

from betabucket_server.model.arrays.compiler import kernel
from betabucket_server.model.arrays.types import Ints, Words
from betabucket_server.model.buckets import murmur
from betabucket_server.model.choosing.draws import scramble
from betabucket_server.model.format.decisions import GROUPS


def tallies_of(
    units: list[str] | None, rows: int, salt: int, ratio: float, random: np.random.Generator
) -> Ints:
    """Return each row's group of units, plus GROUPS in the control group.

    A unit has a fixed point from 0 to 1 and is explored while that is under the ratio, so raising
    the ratio moves units one way only. A row with no unit gets a random point.
    """
    words = random.bit_generator.random_raw(rows)
    if units:
        hashes = murmur(units, salt % 2**32, rows).view(np.uint64)
        words = np.where(np.fromiter(map(bool, units), np.bool_, rows), hashes, words)
    return _split(words, salt, ratio)


@kernel
def _split(words: Words, salt: int, ratio: float) -> Ints:
    tallies = np.empty(len(words), np.int64)
    for i in range(len(words)):
        word = scramble(words[i] ^ np.uint64(salt))
        in_control = (word >> np.uint64(11)) / 2**53 >= ratio
        tallies[i] = np.int64(word % np.uint64(GROUPS)) + GROUPS * in_control
    return tallies
