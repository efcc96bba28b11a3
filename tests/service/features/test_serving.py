"""A bandit with Features, among all that any bandit does."""

import math

import numpy as np
import pytest

from tests.replicas import totals
from tests.service.calls import served
from tests.service.features.feeds import (
    IOS,
    WEB,
    beliefs,
    knows,
    teach,
)


def test_a_context_never_seen_is_served_from_its_values(feed):
    teach(feed)
    assert served(feed, 200, {"device": "ios", "country": "NZ", "age": 500})["a"] > 180
    assert feed.select({"device": "web", "country": None, "age": math.nan}).arm == "b"


def test_draws_are_from_the_betas_that_posteriors_gives(feed):
    teach(feed, rounds=1, rows=12)
    (_, *a), (_, *b) = beliefs(feed, {"country": "DE"})
    random = np.random.default_rng(0)
    chance = (random.beta(*a, 200_000) > random.beta(*b, 200_000)).mean()
    assert served(feed, 20_000, {"country": "DE"})["a"] / 20_000 == pytest.approx(chance, abs=0.015)


def test_a_select_writes_nothing_and_its_id_counts_once_across_a_restart(server, feed):
    served(feed, 100)
    sequence = server.state("feed").now.sequence
    decision = feed.select({"device": "a value never seen", "age": 3})
    assert (server.state("feed").now.sequence, decision.bucket) == (sequence, None)
    server.restart()
    statuses = [feed.update(decision.id, reward) for reward in (0, 0, 1, 1)]
    assert statuses == ["applied", "duplicate", "applied", "duplicate"]
    assert totals(feed) == (1, 1)


def test_history_teaches_it(feed):
    contexts = [IOS, IOS, WEB, WEB]
    assert feed.record(contexts, list("abab"), 10_000, [900, 300, 300, 900], key="k")
    assert not feed.record(contexts, list("abab"), 10_000, [900, 300, 300, 900], key="k")
    assert [cell.rate for cell in feed.analysis(IOS).cells] == pytest.approx([0.09, 0.03], rel=0.1)
    assert knows(feed)
    assert totals(feed) == (40_000, 2400)


def test_decay_lets_it_change_its_mind(server, feed):
    feed.configure(half_life=60)
    feed.record([IOS, IOS], ["a", "b"], 100_000, [10_000, 50_000])
    assert served(feed, 100, IOS)["b"] == 100
    server.advance(60 * 30)
    teach(feed)
    assert knows(feed)


def test_the_cap_the_control_group_pools_and_lists(feed):
    teach(feed)
    feed.add_arms(["c"])
    assert feed.select_top(IOS, 2, exclude=["c"]).arms == ["a", "b"]
    assert feed.rerank(WEB, list("vwxyzc"), slot=5).items[4] == "b"
    feed.configure(max_arm_share=0.5)
    assert served(feed, 1000, IOS)["a"] <= 510

    feed.configure(exploration_ratio=0, max_arm_share=None)
    before, control = beliefs(feed), feed.select_batch([IOS] * 100)
    assert feed.update_batch(control.ids, 1).counts == {"applied": 100}
    assert (beliefs(feed), set(control.arms)) == (before, {None})

    feed.configure(exploration_ratio=1, graduate_after=2000)
    assert served(feed, 3000, IOS, candidates=["c"])[None] > 0
    assert [arm.name for arm in feed.graduates().arms] == ["c"]
