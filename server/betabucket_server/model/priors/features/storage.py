"""Makes, grows and copies the estimator's arrays, within a bound."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betabucket_server.model.arrays.types import Array
from betabucket_server.model.limits import ARM_FEATURES
from betabucket_server.model.priors.features.pool import HELD, NONE, Pool, keys_of, new_pool
from betabucket_server.model.priors.features.tables import (
    ARM,
    CLOCK,
    FEATURE,
    KNOTS,
    LANES,
    ROW,
    TERM,
    Effects,
)

Saved = dict[str, NDArray[Any]]

MOST_ROWS = 1 << 18
MOST_BLOCKS = 1 << 19
# Past this many places an array goes straight to its bound, so no copy is long. The system gives
# it memory only as it is used.
COPIED = 1 << 16


def extended(array: Array, length: int) -> Array:
    """Return a copy with zeros added, to exactly this length."""
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer  # type: ignore[return-value]


def _capacity(wanted: int, most: int) -> int:
    return most if wanted > COPIED else 1 << max(wanted - 1, 15).bit_length()


def _resized(pool: Pool, wanted: int, most: int) -> Pool:
    return new_pool(keys_of(pool), pool.counts, _capacity(wanted, most))


def with_arms(effects: Effects, count: int) -> Effects:
    """Return the same effects, with a record for each of so many arms."""
    if count <= len(effects.arms):
        return effects
    return effects._replace(arms=extended(effects.arms, 1 << (count - 1).bit_length()))


def with_room(effects: Effects, rows: int, blocks: int) -> Effects:
    """Return the same effects, with room for so many more rows and blocks if the bound allows."""
    rows += int(effects.row_pool.counts[HELD])
    blocks += int(effects.block_pool.counts[HELD])
    if len(effects.rows) < min(rows, MOST_ROWS):
        pool = _resized(effects.row_pool, rows, MOST_ROWS)
        effects = effects._replace(row_pool=pool, rows=extended(effects.rows, len(pool.links)))
    if len(effects.cells) < min(blocks, MOST_BLOCKS):
        pool = _resized(effects.block_pool, blocks, MOST_BLOCKS)
        effects = effects._replace(
            block_pool=pool,
            cells=extended(effects.cells, len(pool.links)),
            next_blocks=extended(effects.next_blocks, len(pool.links)),
        )
    return effects


def _bytes(records: NDArray[Any]) -> NDArray[np.uint8]:
    return records.view(np.uint8).copy()


def save_effects(effects: Effects) -> Saved:
    row_keys, block_keys = keys_of(effects.row_pool), keys_of(effects.block_pool)
    return {
        "clock": _bytes(effects.clock),
        "features": _bytes(effects.features),
        "knots": effects.knots.copy(),
        "terms": _bytes(effects.terms),
        "row_keys": row_keys.copy(),
        "row_counts": effects.row_pool.counts.copy(),
        "rows": _bytes(effects.rows[: len(row_keys)]),
        "block_keys": block_keys.copy(),
        "block_counts": effects.block_pool.counts.copy(),
        "cells": effects.cells[: len(block_keys)].copy(),
        "next_blocks": effects.next_blocks[: len(block_keys)].copy(),
        "arms": _bytes(effects.arms),
        "arm_tags": effects.arm_tags.copy(),
    }


def no_effects() -> Saved:
    nothing, no_keys = np.empty(0, np.uint8), np.empty(0, np.int64)
    return {
        "clock": np.zeros(CLOCK.itemsize, np.uint8),
        "features": nothing,
        "knots": np.empty((0, 3, KNOTS)),
        "terms": nothing,
        "row_keys": no_keys,
        "row_counts": np.array([0, 0, NONE]),
        "rows": nothing,
        "block_keys": no_keys,
        "block_counts": np.array([0, 0, NONE]),
        "cells": np.empty((0, 2, LANES)),
        "next_blocks": np.empty(0, np.int32),
        "arms": nothing,
        "arm_tags": np.empty((0, ARM_FEATURES + 1), np.int32),
    }


def load_effects(saved: Mapping[str, NDArray[Any]]) -> Effects:
    rows = _capacity(len(saved["row_keys"]), MOST_ROWS)
    blocks = _capacity(len(saved["block_keys"]), MOST_BLOCKS)
    return Effects(
        clock=saved["clock"].copy().view(CLOCK),
        features=saved["features"].copy().view(FEATURE),
        knots=saved["knots"].copy(),
        terms=saved["terms"].copy().view(TERM),
        row_pool=new_pool(saved["row_keys"], saved["row_counts"].copy(), rows),
        rows=extended(saved["rows"].view(ROW), rows),
        block_pool=new_pool(saved["block_keys"], saved["block_counts"].copy(), blocks),
        cells=extended(saved["cells"], blocks),
        next_blocks=extended(saved["next_blocks"], blocks),
        arms=saved["arms"].copy().view(ARM),
        arm_tags=saved["arm_tags"].copy(),
    )
