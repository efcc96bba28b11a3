"""Exploration in the caller's own list."""

import numpy as np
import pytest

from betabucket import InvalidRequestError
from tests.service.calls import call, counts, pin

ITEMS = list("uvwxyz")


@pytest.fixture
def feed(client):
    feed = client.create_bandit("feed", ["a", "b", "z"])
    pin(feed, {"a": 0.5, "b": 0.4, "z": 0.9})
    return feed


def test_a_slot_goes_to_the_best_arm_that_is_not_in_the_list(feed):
    pages = feed.rerank_batch([None] * 3, [ITEMS, list("auvwxz"), list("uvwxy")], slot=5)
    assert pages.items == [list("uvwxaz"), list("auvwbz"), list("uvwxz")]
    assert pages.arms == [["a"], ["b"], ["z"]]
    assert feed.update_batch([pages.ids[0][0], pages.page_ids[0]], 1).counts == {"applied": 2}
    assert counts(feed) == (1e12 + 1, 0.5e12 + 1, 0)


def test_a_list_is_untouched_where_the_slot_cannot_be_filled(feed):
    lists = [list("uvwx"), list("abzxy"), []]
    pages = feed.rerank_batch([None] * 3, lists, slot=5)
    assert (pages.items, pages.arms) == (lists, [[], [], []])
    assert all(pages.page_ids)


def test_a_protected_slot_is_refused(feed):
    with pytest.raises(InvalidRequestError, match="protected"):
        feed.rerank(None, ITEMS, slot=4)
    feed.configure(protected_slots=0)
    assert feed.rerank(None, ITEMS, slot=1).items == list("avwxyz")


FORMS = [{"slot": 5}, {"scores": [0.1] * 6, "weight": 1}]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("setting", [{"exploration_ratio": 0}, {"max_explored": 0}])
def test_a_list_that_is_not_explored_comes_back_untouched_with_a_page_id(feed, form, setting):
    feed.configure(**setting)
    page = feed.rerank(None, ITEMS, **form)
    assert (page.items, page.decisions, page.explored) == (ITEMS, [], "max_explored" in setting)
    assert feed.update(page.page_id, 1) == "applied"


@pytest.mark.parametrize("form", FORMS)
def test_placed_arms_count_towards_graduation_row_by_row(feed, form):
    feed.retire_arms(["b"])
    feed.configure(graduate_after=3, attribution_window=60)
    pages = feed.rerank_batch([None] * 10, ITEMS, **form)
    assert [len(arms) for arms in pages.arms] == [1] * 3 + [0] * 7
    assert feed.posteriors().pending.sum() == 3


@pytest.mark.parametrize("form", [{"slot": 5}, {"weight": 1}])
def test_a_batch_of_no_rows_gets_an_empty_reply(server, feed, form):
    assert not call(server, "RerankBatch", bandit="feed", **form).decisions.page_ids


def plainly_reranked(items, scores, draws, weight, protected, most):
    mean = np.mean(scores or [0])
    lifts = {item: weight * (draws[item] - mean) for item in items[protected:] if item in draws}
    lifted = sorted((item for item in lifts if lifts[item] > 0), key=lifts.get, reverse=True)[:most]
    new = dict(zip(items, scores, strict=True))
    new |= {item: new[item] + lifts[item] for item in lifted}
    return items[:protected] + sorted(items[protected:], key=new.get, reverse=True), lifted


@pytest.mark.parametrize(
    ("protected", "most", "weight"), [(4, 1, 1), (0, 3, 0.5), (2, 60, 8), (4, 2, 0)]
)
def test_rescoring_agrees_with_a_plain_sort(client, protected, most, weight):
    random = np.random.default_rng(0)
    names = [f"item-{number}" for number in range(30)]
    draws = dict(zip(names[:12], random.random(12), strict=True))
    feed = client.create_bandit("feed", names[:15], protected_slots=protected, max_explored=most)
    pin(feed, draws)
    feed.pause_arms(names[12:15])
    lists = [random.permutation(names)[: random.integers(16)].tolist() for _ in range(150)]
    scores = [sorted(random.random(len(items)), reverse=True) for items in lists]

    pages = feed.rerank_batch([None] * 150, lists, scores=scores, weight=weight)
    for page, items, row_scores in zip(pages, lists, scores, strict=True):
        order, lifted = plainly_reranked(items, row_scores, draws, weight, protected, most)
        assert page.items == order
        assert page.arms == sorted(lifted, key=order.index)
        assert [order[position - 1] for position in page.positions] == page.arms


def test_with_scores_out_of_order_the_rest_keep_their_order_and_no_arm_sinks(feed):
    feed.configure(protected_slots=1)
    scores = np.random.default_rng(0).random((200, 7)).tolist()
    for page in feed.rerank_batch([None] * 200, list("uvwzxyt"), scores=scores, weight=0.5):
        assert [item for item in page.items if item != "z"] == list("uvwxyt")
        assert 1 <= page.items.index("z") <= 3


def test_each_decision_of_a_rescored_list_is_its_own_arms(client):
    feed = client.create_bandit("feed", list("abc"), protected_slots=0, max_explored=3)
    page = feed.rerank(None, list("abc"), scores=[-1, -5, -9], weight=1)
    assert page.arms == list("abc")
    feed.update_batch(page.ids, [0.25, 0.5, 1])
    assert [counts(feed, arm)[1] for arm in "abc"] == [0.25, 0.5, 1]
