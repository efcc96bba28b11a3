import numpy as np
import pytest

from betabucket_server.model.choosing.draws import SPARE
from betabucket_server.model.choosing.ordering import move_highest_last


@pytest.mark.parametrize("count", [1, 2, 12, 13, 14, 100, 2500])
def test_moving_the_highest_last_again_and_again_sorts(count):
    drawn = np.random.default_rng(count).integers(-50, 50, count) * (SPARE + 1)
    ranks, arms = drawn.copy(), np.arange(count, dtype=np.int32)
    for unsorted in range(count, 0, -1):
        move_highest_last(ranks, arms, unsorted)
    assert ranks.tolist() == sorted(drawn) == drawn[arms].tolist()
    assert sorted(arms) == list(range(count))
