"""A feed whose best arm depends on the device, and ways to teach and read it."""

import numpy as np

from betabucket import (
    Features,
)
from betabucket_server.model.format.ids import id_rows
from tests.service.calls import served

FEATURES = Features(["device", "country"], numbers=["age"])
IOS, WEB = {"device": "ios"}, {"device": "web"}


def visitors(rows, seed=0):
    random = np.random.default_rng(seed)
    return {
        "device": random.choice(["ios", "web"], rows).tolist(),
        "country": random.choice(["DE", "FR", "IT"], rows).tolist(),
        "age": random.uniform(18, 80, rows),
    }


def suits(contexts, arms):
    return [
        (device == "ios") == (arm == "a")
        for device, arm in zip(contexts["device"], arms, strict=True)
    ]


def teach(feed, rounds=6, rows=100):
    """The arm "a" pays on iOS, and "b" elsewhere."""
    for seed in range(rounds):
        batch = feed.select_batch(contexts := visitors(rows, seed))
        assert feed.update_batch(batch.ids, suits(contexts, batch.arms)).counts == {"applied": rows}


def knows(feed):
    return served(feed, 200, IOS)["a"] > 180 and served(feed, 200, WEB)["b"] > 180


def codes_in(server, ids):
    state = server.state("feed")
    return state.outcomes.decisions_of(id_rows(ids, 2000), state.now.sequence)[1].tolist()


def beliefs(feed, context=IOS | {"age": 30}):
    return [(row.arm, row.alpha, row.beta) for row in feed.posteriors(context)]
