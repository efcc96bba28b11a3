"""Features of contexts and of arms that come and go on a live bandit."""

import pandas as pd
import pytest

from betabucket import (
    ConflictError,
    Features,
    LimitExceededError,
)
from tests.service.features.feeds import (
    FEATURES,
    IOS,
    beliefs,
    codes_in,
    knows,
    suits,
    teach,
    visitors,
)


def test_features_come_and_go_with_nothing_reset(server, client, feed):
    teach(feed)
    stale, before, ids = client.bandit("feed"), beliefs(feed), [feed.select(IOS).id]
    more = Features(["device", "country", "source"], numbers=["age", "basket"])
    assert feed.configure(buckets=more).buckets == more
    assert beliefs(feed) == before
    ids.append(stale.select(IOS | {"source": 7, "basket": 1.5}).id)
    fresh = feed.select(IOS | {"source": "7", "basket": 1.5})
    assert codes_in(server, [ids[1]]) == codes_in(server, [fresh.id])

    feed.configure(buckets=Features(["device", "source"]))
    ids.append(stale.select(IOS | {"country": "DE", "age": 3}).id)
    server.restart()
    assert feed.update_batch(ids * 2, 1).counts == {"applied": 3, "duplicate": 3}
    assert knows(feed)
    for declared in (FEATURES, Features(["source", "device"])):
        assert client.create_bandit("feed", buckets=declared).info().version == 3
    with pytest.raises(ConflictError, match="someone else"):
        stale.configure(buckets=more)


def test_an_old_id_is_credited_to_the_values_that_it_had(feed):
    batch = feed.select_batch(contexts := visitors(600))
    feed.configure(buckets=Features(["aaa", "device"]))
    feed.update_batch(batch.ids, suits(contexts, batch.arms))
    assert knows(feed)


def test_arms_keep_their_features_until_they_are_forgotten(server, feed):
    feed.add_arms(["a", "c"], features=[{"topic": "sport", "year": 2020}, None])
    feed.add_arms(["d"], features=pd.DataFrame({"topic": ["news"]}))
    sequence = server.state("feed").now.sequence
    feed.add_arms("d", features={"topic": "news"})
    assert server.state("feed").now.sequence == sequence
    server.live("feed").save_snapshot()
    server.restart()
    feed.forget_arms("d")
    feed.add_arms("e")
    described = {arm.name: arm.features for arm in feed.arms() if arm.features}
    assert described == {"a": {"topic": "sport", "year": "2020"}}
    with pytest.raises(LimitExceededError, match="'f'"):
        feed.add_arms("f", features=dict.fromkeys("abcdefghijklmnopq", "x"))


def test_an_arms_features_can_be_taken_away(server, feed):
    feed.add_arms(["a", "b"], features={"topic": ["sport", "news"]})
    sequence = server.state("feed").now.sequence
    feed.add_arms(["a", "b"])
    for _ in range(2):
        feed.add_arms(["a", "c"], features=[{}, {}])
    assert server.state("feed").now.sequence == sequence + 1
    assert [arm.features for arm in feed.arms()] == [{}, {"topic": "news"}, {}]
