import numpy as np
import pytest

from betabucket_server.model.buckets import Hashed
from betabucket_server.model.choosing.picker import Picker
from betabucket_server.model.format import events
from betabucket_server.model.format.snapshots import Definition
from betabucket_server.model.settings import Settings
from betabucket_server.model.state import saving

ARMS = 400
SETS = {
    "one": [7],
    "a run": range(5, 25),
    "the run, moved on": range(6, 26),
    "the run, backwards": range(24, 4, -1),
    "as many from the same first": [*range(5, 24), 30],
    "as many to the same last": [0, *range(6, 25)],
    "every third": range(0, ARMS, 3),
    "the newest": range(ARMS - 10, ARMS),
    "the newer half": range(ARMS // 2, ARMS),
    "all": range(ARMS),
}


@pytest.fixture(scope="module")
def counted():
    """A bucket for each set, with a cell for each of its arms, and a last one with none."""
    trials = np.zeros((len(SETS) + 1, ARMS))
    for bucket, arms in enumerate(SETS.values()):
        trials[bucket, list(arms)] = 4 * (np.array(arms) + 1 + bucket)
    definition = Definition(Hashed(("f",), len(trials)), Settings(), 0.0, np.ones(2, np.uint64), 1)
    bandit = saving.create(definition, [str(arm) for arm in range(ARMS)], tag=1)
    buckets, arms = map(np.copy, trials.nonzero())
    counts = trials[buckets, arms]
    bandit.apply(events.Recorded(0.0, "history", False, 0, buckets, arms, counts, counts / 4))
    return Picker(bandit, np.random.default_rng(0)), trials


@pytest.mark.parametrize("listed", SETS.values(), ids=SETS)
def test_listed_arms_get_their_own_counts_whichever_cells_the_bucket_has(counted, listed):
    picker, trials = counted
    buckets, lengths = np.arange(len(trials)), np.full(len(trials), len(listed))
    alphas, betas = picker.shapes(buckets, lengths, np.tile(listed, len(trials)), now=0.0)
    expected = trials[:, list(listed)].ravel()
    assert alphas.tolist() == (1 + expected / 4).tolist()
    assert betas.tolist() == (1 + expected * 3 / 4).tolist()
