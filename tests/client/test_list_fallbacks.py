"""A page renders when the server is slow or down."""

import pytest

from betabucket import InvalidRequestError, UnavailableError

ITEMS = list("uvwxyz")
SOON = {"timeout": 0.02}


def test_lists_fall_back_when_the_server_is_down(server, feed):
    assert not feed.select_top("new", 2, fallback=["x"]).fell_back
    server.stop()
    page = feed.select_top("new", 2, fallback=iter("xyz"), **SOON)
    assert (page.arms, page.ids, page.page_id) == (["x", "y"], [None, None], None)
    assert (page.fell_back, page.explored, page.bucket) == (True, False, None)
    assert all(each.fell_back and not each.explored for each in page.decisions)
    assert feed.select_top("new", 2, fallback=[], **SOON).arms == []
    pages = feed.select_top_batch(["new"] * 2, 2, fallback=["x"], **SOON)
    assert (pages.arms, pages.fell_back) == ([["x"], ["x"]], True)
    assert feed.select_top_batch(["new"] * 2, 2, fallback=[["x"], []], **SOON).arms == [["x"], []]

    page = feed.rerank("new", ITEMS, slot=5, fallback=True, **SOON)
    assert (page.items, page.decisions, page.positions, page.fell_back) == (ITEMS, [], [], True)
    assert feed.rerank("new", ITEMS, slot=5, fallback=["q"], **SOON).items == ["q"]
    pages = feed.rerank_batch(["new"] * 2, ITEMS, scores=[0] * 6, weight=1, fallback=True, **SOON)
    assert (pages.items, pages.page_ids) == ([ITEMS] * 2, [None] * 2)

    with pytest.raises(UnavailableError):
        feed.select_top("new", 2, **SOON)
    with pytest.raises(UnavailableError):
        feed.rerank("new", ITEMS, slot=5, fallback=False, **SOON)


def test_a_list_that_fell_back_counts_for_nothing(relay, relayed, windowed):
    hold = relay.hold("SelectBatch")
    assert relayed.bandit("windowed").select_top(None, 2, fallback=["a"], timeout=0.3).fell_back
    assert hold.reached.wait(10)
    relayed.close()
    assert windowed.posteriors().pending.sum() == 0


def test_the_fallback_of_a_list_hides_no_mistake(feed):
    with pytest.raises(InvalidRequestError, match="candidates"):
        feed.select_top(None, 2, candidates=["z"], fallback=["a"])
    with pytest.raises(InvalidRequestError, match="protected"):
        feed.rerank(None, ITEMS, slot=1, fallback=True)
    with pytest.raises(InvalidRequestError, match="fallback"):
        feed.select_top(None, 2, fallback=[1])
    with pytest.raises(InvalidRequestError, match="fallback"):
        feed.select_top_batch([None] * 3, 2, fallback=[["a"], ["b"]])
