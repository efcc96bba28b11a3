"""How a context reaches the estimator: a 30-bit code for each feature, 0 where it is missing."""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined
from betabucket_server.model.arrays.types import Codes, Floats

MISSING = 0
LARGEST = float(np.finfo(np.float32).max)


class Layout(NamedTuple):
    """What each column of a table of codes holds."""

    slots: tuple[int, ...]  # the feature's permanent number
    numeric: tuple[bool, ...]


def number_codes(values: Floats) -> Codes:
    """Keep about six digits of each number. NaN is missing; what float32 cannot hold is clipped."""
    singles = np.clip(values, -LARGEST, LARGEST).astype(np.float32) + np.float32(0)  # no -0
    return np.where(np.isnan(values), MISSING, (singles.view(np.uint32) >> 2) + 1).astype(np.uint32)


def number_values(codes: Codes) -> Floats:
    present = codes != MISSING
    bits = (np.where(present, codes, 1).astype(np.uint32) - 1) << 2
    return np.where(present, bits.view(np.float32).astype(np.float64), np.nan)


@inlined
def number_of(code: int) -> float:
    """As `number_values`, for one code that is not missing."""
    return float(np.uint32((np.int64(code) - 1) << 2).view(np.float32))


@inlined
def mixed(key: int, value: int) -> int:
    """Hash a value into a key. The result is not negative."""
    word = (np.uint64(key) ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64((word ^ (word >> np.uint64(29))) >> np.uint64(1))  # type: ignore[return-value]
