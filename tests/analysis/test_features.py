"""The analysis of a bandit with Features."""

import numpy as np
import pytest

from betabucket import Features

FEATURES = Features(["device", "country"], numbers=["age"])


@pytest.fixture
def feed(client):
    """ "a" pays 30% on iOS and "b" on the web, against 10%. Three quarters are on iOS."""
    random, rows = np.random.default_rng(0), 12_000
    contexts = {
        "device": random.choice(["ios", "web"], rows, p=[0.75, 0.25]),
        "country": random.choice(["DE", "FR", ""], rows),
        "age": random.integers(20, 60, rows),
    }
    arms = random.choice(["a", "b"], rows)
    rates = np.where((contexts["device"] == "ios") == (arms == "a"), 0.3, 0.1)
    bandit = client.create_bandit("feed", ["a", "b"], FEATURES)
    bandit.record(contexts, arms, 1, 1.0 * (random.random(rows) < rates))
    return bandit


def test_the_feature_that_changes_the_best_arm_comes_first(feed):
    first, *others = feed.analysis().features
    assert (first.name, first.matters) == ("device", True)
    assert first.importance == pytest.approx(1 / 6, abs=0.04)  # 25% against 30%
    assert [each.matters for each in others] == [False, False]
