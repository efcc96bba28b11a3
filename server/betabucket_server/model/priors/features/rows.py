"""Finds, makes and frees the rows and blocks of a term."""

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Flags, Ints
from betabucket_server.model.priors.features.pool import KEY, NONE, REACHED, claim, find, release
from betabucket_server.model.priors.features.tables import (
    FIRST_TAG,
    LANES,
    PRECISION,
    PULL,
    Effects,
)


@inlined
def find_block(effects: Effects, row: int, cell: int) -> int:
    return find(effects.block_pool, row << 32 | cell // LANES)


@inlined
def first_cell(effects: Effects, block: int) -> int:
    return int((effects.block_pool.links[block, KEY] & 0xFFFFFFFF) * LANES)


@inlined
def add_row(effects: Effects, term: int, key: int, value: int) -> int:
    place = claim(effects.row_pool, key)
    row, owner = effects.rows[place], effects.terms[term]
    row.precision = row.pull = row.retired_precision = row.retired_pull = 0.0
    row.information = row.trials = row.visits = 0.0
    row.value, row.term, row.next, row.first_block = value, term, owner.first_row, NONE
    owner.first_row = place
    owner.rows += 1
    return place


@inlined
def reserve_block(effects: Effects, row: int, cell: int) -> int:
    block = find_block(effects, row, cell)
    if block == NONE:
        block = claim(effects.block_pool, row << 32 | cell // LANES)
        for lane in range(LANES):
            effects.cells[block, PRECISION, lane] = effects.cells[block, PULL, lane] = 0.0
        owner = effects.rows[row]
        effects.next_blocks[block], owner.first_block = owner.first_block, block
        effects.terms[owner.term].blocks += 1
    return block


@kernel
def rows_of(effects: Effects, term: int) -> Ints:
    """Return a term's rows, the newest first."""
    places = np.empty(effects.terms[term].rows, np.int64)
    row = effects.terms[term].first_row
    for i in range(len(places)):
        places[i], row = row, effects.rows[row].next
    return places


@kernel
def drop_rows(effects: Effects, term: int, places: Ints, doomed: Flags) -> None:
    """Free the doomed among `places`, which are all the rows of the term."""
    owner = effects.terms[term]
    owner.first_row = NONE
    for i in range(len(places) - 1, -1, -1):
        row = effects.rows[places[i]]
        if not doomed[i]:
            row.next, owner.first_row = owner.first_row, places[i]
            continue
        block = row.first_block
        while block != NONE:
            release(effects.block_pool, block)
            owner.blocks -= 1
            block = effects.next_blocks[block]
        release(effects.row_pool, places[i])
        owner.rows -= 1


@kernel
def clear_cells(effects: Effects, first: int, doomed: Flags) -> None:
    """Empty cell `first + i` of every row, where `doomed[i]`. `first` is 0 or FIRST_TAG.

    What an arm has shown of a value's shared effect is kept.
    """
    for block in range(effects.block_pool.counts[REACHED]):
        key = effects.block_pool.links[block, KEY]
        start = first_cell(effects, block) - first
        if key < 0 or start < 0:
            continue
        for lane in range(min(LANES, len(doomed) - start)):
            if doomed[start + lane]:
                cells, row = effects.cells[block], effects.rows[key >> 32]
                if first != FIRST_TAG:
                    spread = 1 + effects.terms[row.term].settled_variance * cells[PRECISION, lane]
                    row.retired_precision += cells[PRECISION, lane] / spread
                    row.retired_pull += cells[PULL, lane] / spread
                cells[PRECISION, lane] = cells[PULL, lane] = 0.0
