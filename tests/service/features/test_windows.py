"""Decisions that wait for their windows, under Features."""

from betabucket import (
    Features,
)
from betabucket.v1 import types_pb2 as wire
from betabucket_server.model.state.features import waiting
from tests.replicas import totals
from tests.service.calls import call, withdraw
from tests.service.features.feeds import IOS, beliefs, knows, suits, visitors


def test_a_window_holds_outcomes_back_through_a_snapshot_and_a_change_of_features(server, feed):
    feed.configure(attribution_window=60)
    untaught = beliefs(feed)
    batch = feed.select_batch(contexts := visitors(600))
    clicked = [
        id for id, suited in zip(batch.ids, suits(contexts, batch.arms), strict=True) if suited
    ]
    feed.update_batch(clicked[::2], 1)
    feed.configure(buckets=Features(["aaa", "device"], numbers=["age"]))
    server.live("feed").save_snapshot()
    server.restart()
    feed.update_batch(clicked, 1)
    assert (beliefs(feed), feed.posteriors().pending.sum()) == (untaught, 600)
    server.advance(65)
    assert totals(feed) == (600, len(clicked))
    assert feed.posteriors(IOS)[0].mean > 0.9
    assert knows(feed)


def test_decisions_that_are_withdrawn_or_whose_arm_is_forgotten_teach_nothing(server, feed):
    feed.configure(attribution_window=60)
    untaught = beliefs(feed)
    contexts = wire.Contexts(features=[{"name": "device", "values": ["ios"] * 50}])
    call(server, "SelectBatch", bandit="feed", contexts=contexts, top=2, request_id="lost")
    withdraw(server, feed, "lost")
    feed.select_batch([IOS] * 50, candidates=["b"])
    feed.forget_arms("b")
    feed.add_arms("b")
    server.advance(65)
    assert (beliefs(feed), totals(feed)) == (untaught, (0, 0))


def test_past_the_bound_on_waiting_decisions_the_oldest_are_learned_early(
    server, feed, monkeypatch
):
    monkeypatch.setattr(waiting, "MOST_NUMBERS", 1000)
    feed.configure(attribution_window=600)
    batch = feed.select_batch(contexts := visitors(1000))
    server.advance(1)
    assert not server.state("feed").features.waiting.slices
    feed.update_batch(batch.ids, rewards := suits(contexts, batch.arms))
    server.advance(650)
    assert totals(feed) == (1000, sum(rewards))
    assert knows(feed)
