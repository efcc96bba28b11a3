"""An arm is chosen as often as it is likely to be best, among those that are eligible."""

import numpy as np
import pytest
from scipy import special, stats

from betabucket import Client, Hashed, InvalidRequestError, Prior
from betabucket.v1 import types_pb2 as wire
from tests.servers import LocalServer
from tests.service.calls import call, counts, pin, served

ROWS = 60_000


def chances_of_being_best(posteriors):
    """Integrate each arm's quantile against the others' distributions, by the midpoint rule."""
    alphas, betas = np.array(posteriors, float).T
    levels = (np.arange(2000)[:, None] + 0.5) / 2000
    if alphas.min() > 1e8:  # SciPy is slow here, where the normal is right to 1e-4.
        means, spreads = stats.beta.mean(alphas, betas), stats.beta.std(alphas, betas)
        below = stats.norm.cdf(stats.norm.ppf(levels, means, spreads)[..., None], means, spreads)
    else:
        # Tiny shapes put mass closer to 1 than a float can be, so the upper half is mirrored.
        lows = special.betaincinv(alphas, betas, levels)[..., None]
        highs = special.betaincinv(betas, alphas, 1 - levels)[..., None]
        mirrored = 1 - special.betainc(betas, alphas, highs)
        below = np.where(lows < 0.5, special.betainc(alphas, betas, lows), mirrored)
    return np.where(np.eye(len(alphas)), 1, below).prod(axis=2).mean(axis=0)


def assert_in_proportion(found, chances):
    expected = sum(found) * np.array(chances) / sum(chances)
    assert stats.chisquare(found, expected).pvalue > 1e-5, (found, expected)


@pytest.mark.parametrize(
    "posteriors",
    [
        pytest.param([(1, 1), (2, 2), (2, 1), (1, 2)], id="flat"),
        pytest.param([(1, 99), (3, 400), (20, 1500), (0.5, 60)], id="skewed"),
        pytest.param([(99, 1), (400, 3), (60, 0.5)], id="skewed-high"),
        pytest.param([(0.01, 0.01), (0.02, 0.05), (0.01, 1), (0.3, 0.1)], id="tiny"),
        pytest.param([(0.01, 50), (0.02, 5000), (0.03, 1e6)], id="tiny-near-zero"),
        pytest.param([(1e10, 9.9e11), (1e10 + 1e5, 9.9e11), (1e9, 9.9e10)], id="huge"),
        pytest.param([(3e6, 7e6), (3, 7), (0.3, 0.7)], id="mixed"),
    ],
)
def test_an_arm_is_chosen_as_often_as_it_is_likely_to_be_best(client, posteriors):
    feed = client.create_bandit("feed")
    for name, shapes in enumerate(posteriors):
        feed.add_arms([str(name)], prior=Prior(*shapes))
    chances, found = chances_of_being_best(posteriors), served(feed, ROWS)
    assert chances.sum() == pytest.approx(1, abs=2e-3)
    assert_in_proportion([found[str(name)] for name in range(len(posteriors))], chances)


def test_evidence_weighs_as_a_prior_does_and_a_list_leads_with_the_best_draw(client):
    feed = client.create_bandit("feed", list("abc"))
    feed.record([None] * 3, list("abc"), [10, 100, 1000], [1, 12, 130])
    firsts = [arms[0] for arms in feed.select_top_batch([None] * 20_000, 2).arms]
    chances = chances_of_being_best([(2, 10), (13, 89), (131, 871)])
    assert_in_proportion([firsts.count(arm) for arm in "abc"], chances)


@pytest.mark.parametrize("shapes", [(1, 1), (0.01, 0.01), (1e12, 0.01), (0.01, 1e12), (1e12, 1e12)])
def test_no_arm_is_favoured_among_equals(client, shapes):
    feed = client.create_bandit("feed", list("abcdefg"), prior=Prior(*shapes))
    found = served(feed, 20_000)
    assert_in_proportion([found[arm] for arm in "abcdefg"], [1] * 7)


@pytest.fixture
def feed(client):
    feed = client.create_bandit("feed", list("abc"))
    pin(feed, {"a": 0.1, "b": 0.2, "c": 0.3})
    return feed


def test_with_no_context_the_last_arm_can_win(feed):
    assert served(feed, 500) == {"c": 500}


def test_the_best_arm_is_never_served_unless_it_is_a_candidate(feed):
    assert served(feed, 500, candidates=["a", "b", "a"]) == {"b": 500}
    assert served(feed, 500, exclude=["c", "no such arm"]) == {"b": 500}


def test_each_row_may_have_its_own_candidates_and_exclusions(feed):
    candidates, exclude = [["a"], [], ["a", "c"], ["b"], ["b", "c"]], [[], [], ["c"], ["b"], []]
    batch = feed.select_batch([None] * 5, candidates=candidates, exclude=exclude)
    assert batch.arms == ["a", None, "a", None, "c"]
    assert feed.select_batch([None] * 5, exclude=exclude).arms == list("ccbcc")


def test_an_empty_candidate_list_means_none(feed):
    decision = feed.select(candidates=[])
    assert (decision.arm, decision.explored) == (None, True)
    assert feed.update(decision.id, 1) == "applied"


def test_a_bandit_with_no_arms_serves_none(client):
    empty = client.create_bandit("empty", attribution_window=5, graduate_after=5)
    assert (empty.select().arm, empty.select_top(None, 3).arms) == (None, [])


def test_an_unknown_candidate_is_refused_unless_arms_are_being_forgotten(feed):
    with pytest.raises(InvalidRequestError, match="'gone'"):
        feed.select(candidates=["a", "gone"])
    feed.configure(forget_after=60)
    assert feed.select(candidates=["a", "gone"]).arm == "a"


@pytest.mark.parametrize("k", [1, 3, 60, 200])
def test_a_list_has_the_highest_draws_in_order(client, k):
    names = [str(number) for number in np.random.default_rng(0).permutation(100)]
    feed = client.create_bandit("feed", names)
    pin(feed, {name: (100 - int(name)) / 101 for name in names})
    page = feed.select_top(None, k)
    assert page.arms == [str(number) for number in range(min(k, 100))]
    assert set(feed.update_batch([*page.ids, page.page_id], 1).statuses) == {"applied"}


def test_a_seed_makes_a_run_repeatable_and_no_seed_does_not(tmp_path):
    def run(folder, seed):
        with LocalServer(tmp_path / folder, seed=seed) as server, Client(server.address) as client:
            feed = client.create_bandit("feed", list("abc"), exploration_ratio=0.8)
            first = feed.select_batch([None] * 50, units=range(50))
            feed.update_batch(first.ids, [arm == "a" for arm in first.arms])
            return first.arms + feed.select_batch([None] * 50).arms, first.ids

    (arms, ids), (same_arms, other_ids) = run("1", seed=7), run("2", seed=7)
    assert arms == same_arms
    assert set(ids).isdisjoint(other_ids)
    assert run("3", seed=None)[0] != run("4", seed=None)[0]


def test_one_row_select_and_update_need_no_columns(server, client, feed):
    fields = {"candidates": wire.NameLists(names=["a", "b"]), "exclude": ["b"]}
    reply = call(server, "Select", bandit="feed", segment="new", **fields)
    assert (reply.arm, reply.segment, reply.explored) == ("a", "new", True)
    update = call(server, "Update", bandit="feed", id=reply.id, reward=0.5)
    assert update.status == wire.UPDATE_STATUS_APPLIED
    assert counts(feed, context="new") == (1, 0.5, 0)

    reply = call(server, "Select", bandit="feed", candidates=wire.NameLists())
    assert (reply.arm, reply.segment) == ("", "default")
    client.create_bandit("hashed", ["a"], Hashed(["word"], 1000), exploration_ratio=0)
    reply = call(server, "Select", bandit="hashed", features={"word": "foo"}, unit="ann")
    assert (reply.arm, reply.hash_bucket, reply.explored) == ("", 784, False)


def test_a_forgotten_candidate_is_passed_over_and_a_mistyped_one_is_not(server, client):
    feed = client.create_bandit("pool", ["a", "b"])
    feed.forget_arms(["b"])
    server.live("pool").save_snapshot()
    server.restart()
    assert feed.select(candidates=["b", "a"], fallback="x").arm == "a"
    assert feed.select_batch([None] * 2, candidates=[["b"], ["a", "b"]]).arms == [None, "a"]
    with pytest.raises(InvalidRequestError, match="'typo'") as refused:
        feed.select_batch([None] * 2, candidates=[["b"], ["b", "typo"]])
    assert refused.value.rows == [1]
