"""The sparse grid, and the index under it, against a dictionary."""

from contextlib import closing

import numpy as np
import pytest

from betabucket_server.model.arrays import grid as grids
from betabucket_server.model.arrays.grid import Grid
from betabucket_server.model.arrays.grid_copy import GridCopy, restored


def contents(grid):
    return {
        (key, column): value
        for piece in grid.pieces()
        for key, column, value in zip(
            piece.cell_keys().tolist(), piece.columns.tolist(), piece.values[1], strict=True
        )
    }


@pytest.mark.parametrize(("key_count", "column_count"), [(3, 500), (400, 4), (40, 40)])
def test_a_grid_holds_what_a_dictionary_would(key_count, column_count):
    random = np.random.default_rng(0)
    all_keys = random.integers(2**47, size=key_count)
    grid, plain = Grid(2), {}
    for step in range(300):
        keys = random.choice(all_keys, random.integers(60))
        columns = random.integers(column_count, size=len(keys))
        if step % 11 == 10:
            doomed = np.unique(keys[:10])
            grid.drop_rows(grid.rows_of(doomed))
            plain = {cell: value for cell, value in plain.items() if cell[0] not in doomed}
        elif step % 17 == 16:
            grid.drop_columns(columns[:2])
            plain = {cell: value for cell, value in plain.items() if cell[1] not in columns[:2]}
        elif step % 29 == 28:
            grid = Grid(2, grid.pieces())
        else:
            cells = list(zip(keys.tolist(), columns.tolist(), strict=True))
            assert (grid.find(keys, columns) >= 0).tolist() == [cell in plain for cell in cells]
            _, places = grid.reserve(keys, columns)
            np.add.at(grid.values[1], places, step)
            for cell in cells:
                plain[cell] = plain.get(cell, 0) + step
        assert contents(grid) == plain
        assert grid.size == len(plain)


def test_a_copy_is_of_the_moment_it_began_whatever_happens_meanwhile():
    random = np.random.default_rng(0)
    grid = Grid(2)

    def change():
        grid.drop_rows(grid.rows_of(np.unique(random.integers(3000, size=20))))
        grid.drop_columns(random.integers(2000, size=1))
        _, places = grid.reserve(*random.integers([[3000], [2000]], size=(2, 500)))
        grid.values[1, places] += 1

    for _ in range(500):
        change()
    before, keys = contents(grid), grid.index.keys[: grid.index.count].tolist()
    with closing(GridCopy(grid)) as under_way:
        change()
        pieces = []
        for saved in under_way.steps():
            pieces += saved
            change()
    copy = restored(2, pieces)
    assert contents(copy) == before != contents(grid)
    assert copy.index.keys[: copy.index.count].tolist() == keys


def test_a_copy_numbers_new_rows_as_the_original_does():
    grid = Grid(2)
    grid.reserve(np.arange(10), np.zeros(10, np.int64))
    grid.drop_rows(np.array([7, 2, 5]))
    copy = Grid(2, grid.pieces())
    new = np.array([30, 20, 40, 50]), np.zeros(4, np.int64)
    assert grid.reserve(*new)[0].tolist() == copy.reserve(*new)[0].tolist() == [5, 2, 7, 10]


def test_memory_follows_the_cells_not_the_range_of_their_addresses():
    grid = Grid(2)
    grid.reserve(np.arange(100) * 10**7, np.arange(100) * 10**4)
    assert grid.nbytes < 20_000


def test_a_large_grid_moves_over_many_calls_and_can_be_read_in_each_pause(monkeypatch):
    monkeypatch.setattr(grids, "PIECE", 32)
    random, grid, plain, moving = np.random.default_rng(0), Grid(2), {}, 0

    def read():
        assert contents(grid) == plain

    for step in range(1, 300):
        keys, columns = random.integers([[step], [6]], size=(2, 100 if step % 70 == 0 else 3))
        if step % 5 == 0:
            grid.drop_rows(grid.rows_of(keys[:1]))
            plain = {cell: value for cell, value in plain.items() if cell[0] != keys[0]}
        _, places = grid.reserve(keys, columns, pause=read)
        np.add.at(grid.values[1], places, step)
        for cell in zip(keys.tolist(), columns.tolist(), strict=True):
            plain[cell] = plain.get(cell, 0) + step
        moving += bool(grid.watchers)
        assert grid.values[1, grid.find(*np.array([*plain]).T.copy())].tolist() == [*plain.values()]
    assert moving > 20


def test_a_move_ends_though_every_call_changes_every_row(monkeypatch):
    monkeypatch.setattr(grids, "PIECE", 32)
    grid, keys = Grid(2), np.arange(4)
    for column in range(300):
        grid.reserve(keys, np.full(4, column))
        grid.reserve(keys, np.full(4, column))
        assert not grid.watchers
