from collections import defaultdict

import grpc
import numpy as np
import pytest

from benchmarks.probabilities import WORLDS, play
from betabucket import InvalidRequestError, LimitExceededError
from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub
from betabucket_server.model import limits
from tests.service.calls import pin


@pytest.mark.one_client
def test_probabilities_are_the_frequencies_of_draws(client):
    errors = {name: play(client, name, 10_000).standard for name in WORLDS}
    assert max(errors.values()) < 4.5, errors


def test_one_success_against_nothing_is_two_to_one(client):
    feed = client.create_bandit("feed", ["a", "b"])
    feed.record([None], ["a"], [1], [1])
    batch = feed.select_batch([None] * 30, probabilities=True)
    for decision in [*batch, batch[0], feed.select(probabilities=True)]:
        assert decision.probability == pytest.approx({"a": 2 / 3, "b": 1 / 3}[decision.arm], 1e-3)
    assert feed.select().probability is None
    assert feed.select_batch([None]).probabilities is None
    assert feed.select_batch([], probabilities=True).probabilities == []


def test_each_row_has_the_chance_of_its_own_candidates(client):
    feed = client.create_bandit("feed", list("abcd"))
    candidates = [list("abcd"), [], ["a"], ["a", "b", "b"], list("abc")] * 2000
    batch = feed.select_batch([None] * 10_000, candidates=candidates, probabilities=True)
    assert batch.probabilities == pytest.approx([1 / 4, 1, 1, 1 / 2, 1 / 3] * 2000, abs=1e-3)


def test_a_sure_winner_that_is_capped_has_the_cap_as_its_chance(client):
    feed = client.create_bandit("feed", ["a", "b", "c"], max_arm_share=0.5)
    feed.record([None] * 3, ["a", "b", "c"], [10**6] * 3, [900_000, 500_000, 100_000])
    feed.select_batch([None] * 2000)
    decisions = [feed.select(probabilities=True) for _ in range(4)]
    assert {decision.arm for decision in decisions} == {"a", "b"}
    assert [each.probability for each in decisions] == pytest.approx([0.5] * 4, abs=2e-3)


@pytest.mark.parametrize(("run", "batch"), [(500, 1000), (100, 100), (1, 1000)])
@pytest.mark.one_client
def test_under_the_cap_segments_in_a_fixed_order_have_their_own_chances(client, run, batch):
    """In runs, a segment's best arm has half of its rows. By turns, it has them all."""
    feed = client.create_bandit("feed", list("abcd"), max_arm_share=0.5)
    pin(feed, {"a": 0.9, "b": 0.5, "c": 0.1, "d": 0.1}, "x")
    pin(feed, {"a": 0.1, "b": 0.1, "c": 0.9, "d": 0.5}, "y")
    segments = np.array(["x", "y"])[np.arange(2000) // run % 2].reshape(-1, batch)
    given = defaultdict(list)
    for rows in segments:
        for each in feed.select_batch(rows, probabilities=True):
            given[each.bucket, each.arm].append(each.probability)
    assert len(given) == (2 if run == 1 else 4)
    for chances in given.values():
        assert np.median(chances) == pytest.approx(len(chances) / 1000, abs=0.02)
        assert np.reciprocal(chances).sum() == pytest.approx(1000, rel=0.02)


def test_an_arm_that_graduates_within_a_batch_is_no_rival_after_that(client):
    feed = client.create_bandit("feed", ["a", "b"], graduate_after=20)
    batch = feed.select_batch([None] * 40, probabilities=True)
    both = next(n for n in range(41) if max(map(batch.arms[:n].count, "ab")) == 20)
    assert batch.probabilities == pytest.approx([0.5] * both + [1] * (40 - both), abs=1e-3)


def test_a_unit_that_returns_was_certain_of_its_decision(client):
    feed = client.create_bandit("feed", ["a", "b"], sticky_for=60)
    batch = feed.select_batch([None] * 4, units=["x", "y", "x", None], probabilities=True)
    assert batch.probabilities == pytest.approx([0.5, 0.5, 1, 0.5], abs=1e-3)
    assert feed.select(unit="y", probabilities=True).probability == 1


def test_an_assigned_arm_has_the_chance_that_its_caller_states(client):
    feed = client.create_bandit("feed", ["a", "b"], exploration_ratio=0.5)
    assert feed.assign(None, "a").probability == 1
    assert feed.assign(None, "a", probability=0.2).probability == 0.2
    assert feed.assign_batch([None] * 2, "a", probabilities=[0.1, 1]).probabilities == [0.1, 1]
    for wrong in (0, 1.5, float("nan")):
        with pytest.raises(InvalidRequestError, match=r"probabilities\[1\]"):
            feed.assign_batch([None] * 2, "a", probabilities=[1, wrong])


def test_a_stock_has_probabilities_on_a_miss_and_on_a_hit(client):
    feed = client.create_bandit("feed", ["a", "b"])
    with feed.prefetched(60, probabilities=True) as stock:
        served = 0
        while served == stock.misses:
            assert stock.select().probability == pytest.approx(0.5, abs=1e-3)
            served += 1


@pytest.mark.one_client
def test_lists_and_vast_pools_are_refused_by_name(server, client, monkeypatch):
    feed = client.create_bandit("feed", ["a", "b", "c"])
    request = api.SelectBatchRequest(bandit="feed", contexts={"rows": 1}, top=2, probabilities=True)
    with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError) as refused:
        BanditServiceStub(channel).SelectBatch(request)
    assert "probabilities: lists have none" in refused.value.details()
    monkeypatch.setattr(limits, "RIVALS", 2)
    with pytest.raises(LimitExceededError, match="probabilities: 3 arms"):
        feed.select(probabilities=True)
    assert feed.select(candidates=["a", "b"], probabilities=True).probability < 1
