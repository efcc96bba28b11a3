"""A full bandit refuses only what is new. A segment with no lease keeps its evidence."""

import numpy as np
import pytest

from betabucket import LimitExceededError
from betabucket._operations import parts
from betabucket_server.journal.contract import StoreUnavailable
from betabucket_server.model import limits
from betabucket_server.service.views.view import Gauges
from tests.service.calls import call, counts, pin, served


def trials(feed):
    return {(cell.bucket, cell.arm): cell.trials for cell in feed.posteriors()}


@pytest.fixture
def feed(client):
    feed = client.create_bandit("feed", ["a"])
    feed.record(["old"], ["a"], 1, 1)
    return feed


def test_updates_fill_the_last_cells_and_the_rest_can_be_sent_again(server, feed, monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 2)
    ids = feed.select_batch(["z", "y", "old", "z"]).ids
    statuses = feed.update_batch([*ids, "junk"], 1, occurred_at=server.clock()).statuses
    assert statuses == ["applied", "over_limit", "applied", "applied", "unknown"]
    assert trials(feed) == {("old", "a"): 2, ("z", "a"): 2}
    assert feed.update(ids[1], 1) == "over_limit"
    gauges = Gauges(server.live("feed"))
    assert (gauges.shares_used["cells"], gauges.rows_over_limit) == (1, 2)
    feed.forget_segments(["z"])
    assert feed.update(ids[1], 1) == "applied"


def test_a_buffer_hands_back_the_updates_that_had_no_room(feed, monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 1)
    ids, dropped = feed.select_batch(["old", "new"]).ids, []
    with feed.buffered(on_drop=lambda updates, _: dropped.extend(updates)) as clicks:
        for each in ids:
            clicks.update(each, 1)
    assert [update.id for update in dropped] == ids[1:]
    assert trials(feed) == {("old", "a"): 2}


def test_a_counted_decision_for_a_cell_with_no_room_is_served_with_no_id(feed, monkeypatch):
    feed.add_arms(["b"])
    feed.configure(attribution_window=60, protected_slots=0, max_explored=2)
    monkeypatch.setattr(limits, "CELLS", 1)
    batch = feed.select_batch(["old", "new"], candidates=["a"])
    assert (batch.arms, [bool(each) for each in batch.ids]) == (["a", "a"], [True, False])
    pages = feed.rerank_batch(["old"] * 20, ["x", "b", "a"], scores=[0, 0, 0], weight=1)
    has_id = {(each.arm, bool(each.id)) for page in pages for each in page.decisions}
    assert has_id == {("a", True), ("b", False)}
    assert [(cell.bucket, cell.arm, cell.pending) for cell in feed.posteriors()] == [
        ("old", "a", 21)
    ]


def test_a_segment_with_no_room_is_served_from_the_prior_and_the_rest_are_renewed(
    server, feed, monkeypatch
):
    feed.configure(forget_after=1000, update_horizon=1000)
    server.advance(100)
    monkeypatch.setattr(limits, "SEGMENTS", 2)
    batch = feed.select_batch(["z", "y", "old", "z"])
    assert batch.arms == ["a"] * 4
    assert feed.update_batch(batch.ids, 1).statuses == ["applied", "unknown", "applied", "applied"]
    assert batch.ids[1] is None
    decision = feed.select("x", fallback="b")
    assert (decision.arm, decision.id, decision.fell_back) == ("a", None, False)
    gauges = Gauges(server.live("feed"))
    assert (gauges.shares_used["segments"], gauges.rows_over_limit) == (1, 2)


@pytest.mark.parametrize("limit", ["CELLS", "SEGMENTS"])
def test_a_record_adds_the_rows_that_fit_and_lists_the_rest(feed, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    monkeypatch.setattr(parts, "PART_ROWS", 3)
    with pytest.raises(LimitExceededError, match="2 of 5 rows") as refused:
        feed.record(["z", "y", "old", "z", "x"], ["a"] * 5, 1, 0)
    assert refused.value.rows == [1, 4]
    assert trials(feed) == {("old", "a"): 2, ("z", "a"): 2}


@pytest.mark.parametrize("limit", ["CELLS", "SEGMENTS"])
def test_a_record_with_a_key_can_be_finished_once_there_is_room(feed, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(LimitExceededError, match=limit.lower()) as refused:
        feed.record(["old", "new"], ["a"] * 2, 1, 0, key="monday")
    assert refused.value.rows == [1]
    monkeypatch.setattr(limits, limit, 2)
    assert feed.record(["old", "new"], ["a"] * 2, 1, 0, key="monday")
    assert trials(feed) == {("old", "a"): 2, ("new", "a"): 1}


@pytest.mark.one_client
def test_the_retry_of_a_partial_record_counts_once_and_hears_the_same(server, feed, monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 1)
    rows = {"contexts": {"segments": ["old", "new"]}, "arms": ["a", "a"], "key": "k"}
    rows |= {"trials": [1, 1], "successes": [0, 0], "allow_partial": True}
    replies = [call(server, "Record", bandit="feed", **rows) for _ in range(2)]
    assert [(r.duplicate, r.refused_rows) for r in replies] == [(False, [1]), (True, [1])]
    assert counts(feed, context="old") == (2, 1, 0)


def test_with_the_store_down_a_segment_whose_lease_ran_out_keeps_its_evidence(
    server, client, monkeypatch
):
    feed = client.create_bandit("feed", list("abcd"), forget_after=1000, update_horizon=1000)
    pin(feed, {"a": 0.1, "b": 0.9, "c": 0.1, "d": 0.1}, "user")
    server.advance(100)

    def refuse(*_):
        raise StoreUnavailable("down")

    monkeypatch.setattr(server.live("feed")._journal, "append", refuse)
    assert served(feed, 1000, "user") == {"b": 1000}
    pages = feed.select_top_batch(["user"] * 2, 2)
    assert [arms[0] for arms in pages.arms] == ["b", "b"]
    assert not np.any([*pages.page_ids, *pages.ids[0], feed.select("user").id])
