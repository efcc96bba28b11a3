import numpy as np
import pytest

from betabucket_server.analysis.judging.quadrature import compare
from betabucket_server.model.choosing.probability.chances import chances_of
from betabucket_server.model.choosing.probability.contests import Contests
from betabucket_server.model.choosing.probability.debts import NO_DEBTS


def shapes(kind, random, count):
    if kind == "close":
        trials = (10 ** random.uniform(0, 11, count)).astype(int)
        successes = random.binomial(trials, 0.05)
        return 0.3 + successes, 5.0 + trials - successes
    ranges = {"tiny": [(-2, 0)] * 2, "values": [(-2, 1), (5, 8)], "any": [(-2, 7)] * 2}[kind]
    return [10 ** random.uniform(*each, count) for each in ranges]


@pytest.mark.parametrize("kind", ["tiny", "values", "any", "close"])
def test_the_chosen_arm_has_the_chance_that_analysis_gives_it(kind):
    random = np.random.default_rng(0)
    lengths = np.append(random.integers(1, 12, 2000), 500)
    bounds = np.append(0, np.cumsum(lengths))
    alphas, betas = shapes(kind, random, bounds[-1])
    chosen = bounds[:-1] + random.integers(lengths)
    contests = Contests(alphas, betas, np.arange(bounds[-1], dtype=np.int32), bounds)

    chances = chances_of(chosen, contests, NO_DEBTS, 1000)
    expected = compare(bounds, alphas, betas)[0][chosen]
    assert chances == pytest.approx(expected, abs=1e-3)
    assert chances[expected > 1e-4] == pytest.approx(expected[expected > 1e-4], rel=0.05)
    assert ((chances > 0) & (chances <= 1)).all()
