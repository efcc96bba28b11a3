"""A failure weighs as much as its place is looked at, and counts stay plain."""

import numpy as np
import pytest

from betabucket import Features, Hashed, InvalidRequestError, Prior, Segments
from tests.service.calls import arms_by_name, counts, select_as, served, shapes, withdraw

ITEMS = list("uvwxyz")


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", ["a"], position_weights=[1, 0.5, 0.3], protected_slots=0)


def in_slot(feed, slot, rows=10, context=None):
    return [ids[0] for ids in feed.rerank_batch([context] * rows, ITEMS, slot=slot).ids]


@pytest.mark.parametrize(("slot", "weight"), [(1, 1), (2, 0.5), (6, 0.3)])
def test_a_failure_weighs_as_its_place_and_a_success_weighs_one(feed, slot, weight):
    feed.update_batch(in_slot(feed, slot), [1, 0.5] + [0] * 8)
    assert shapes(feed) == pytest.approx((2.5, 1 + 8.5 * weight))
    assert arms_by_name(feed)["a"].beta == pytest.approx(1 + 8.5 * weight)
    assert counts(feed) == (10, 1.5, 0)


def test_a_lifted_arm_weighs_as_the_place_that_it_reached(feed):
    page = feed.rerank(None, list("xyza"), scores=[9, -9, -9, -9], weight=1)
    feed.update(page.ids[0], 0)
    assert (page.positions, shapes(feed)) == ([2], (1, 1.5))


def test_single_decisions_and_equal_weights_keep_short_ids_and_whole_failures(feed):
    ids = [feed.select().id]
    feed.configure(position_weights="equal")
    ids += in_slot(feed, 3)
    feed.update_batch(ids, 0)
    assert (set(map(len, ids)), shapes(feed)) == ({40}, (1, 12))


def test_a_raise_or_a_retraction_takes_back_what_was_counted_though_weights_moved(server, feed):
    ids = in_slot(feed, 2)
    feed.update_batch(ids, 0)
    feed.configure(position_weights=[1, 4])
    server.restart()
    feed.update_batch(ids[:6], 1)
    assert shapes(feed) == (7, 3)
    feed.retract(ids)
    assert (shapes(feed), counts(feed)) == ((1, 1), (0, 0, 0))


def test_a_reset_arm_keeps_no_discount_and_a_renamed_one_keeps_all(feed):
    earlier = in_slot(feed, 2)
    feed.update_batch(earlier, 0)
    feed.reset_arms(["a"])
    feed.retract(earlier)
    feed.update_batch(in_slot(feed, 3), 0)
    feed.rename_arm("a", "b")
    assert (shapes(feed, "b"), counts(feed, "b")) == (pytest.approx((1, 4)), (10, 0, 0))
    assert arms_by_name(feed)["b"].beta == pytest.approx(4)


@pytest.mark.one_client
@pytest.mark.parametrize("buckets", [Segments(), Features(["f"])])
def test_arms_compete_on_their_value_in_the_first_place(client, buckets):
    settings = {"goal": "value", "position_weights": [1, 0.2], "protected_slots": 0}
    shop = client.create_bandit("shop", ["a", "b"], buckets, **settings)
    context = {"f": "x"} if isinstance(buckets, Features) else "x"
    for other, slot, one_in, value in ("b", 2, 100, 100.0), ("a", 1, 20, 50.0):
        ids = [each for (each,) in shop.rerank_batch([context] * 8000, [other, "z"], slot=slot).ids]
        sold = np.arange(8000) % one_in == 10
        shop.update_batch(ids, sold, values=sold * value)
        shop.retract(ids[:1000])
    values = {cell.arm: cell.value_per_trial for cell in shop.analysis(context).cells}
    assert values == pytest.approx({"a": 100 / (1 + 99 * 0.2), "b": 2.5}, rel=0.15)
    assert served(shop, 200, context)["a"] > 190


def test_silence_fails_by_place_through_a_snapshot_and_a_withdrawal(server, client):
    feed = client.create_bandit("feed", ["a"], position_weights=[0.1], attribution_window=60)
    ids = [ids[0] for ids in feed.select_top_batch([None] * 1000, 1).ids]
    select_as(server, feed, "lost", ["default"] * 50, top=1)
    server.live("feed").save_snapshot()
    server.restart()
    withdraw(server, feed, "lost")
    feed.update_batch(ids[:100], 1)
    server.advance(65)
    assert (shapes(feed), counts(feed)) == (pytest.approx((101, 91)), (1000, 100, 0))


@pytest.mark.one_client
@pytest.mark.parametrize("zeros_first", [False, True])
@pytest.mark.parametrize(
    ("buckets", "prior", "context"),
    [
        (Segments(), Prior(1, 1), "x"),
        (Hashed(["f"], 4), Prior.learned(), {"f": "x"}),
        (Features(["f"]), Prior.learned(), {"f": "x"}),
    ],
)
def test_analysis_reads_the_rate_of_the_first_place(
    server, client, buckets, prior, context, zeros_first
):
    settings = {"position_weights": [1, 0.2], "protected_slots": 0}
    feed = client.create_bandit("feed", ["a"], buckets, prior, **settings)
    for _ in range(5):
        ids = in_slot(feed, 2, 2000, context)
        if zeros_first:
            feed.update_batch(ids, 0)
        feed.update_batch(ids, np.arange(2000) % 100 == 50)
        server.advance(61)
    feed.retract(ids[1000:])
    feed.update_batch(in_slot(feed, 2, 100, context), np.arange(100) == 50)
    analyses = [feed.analysis(context)]
    if not isinstance(buckets, Features):
        analyses.append(feed.analysis(since=server.clock.time - 200))
    for analysis in analyses:
        assert analysis.cells[0].rate == pytest.approx(1 / (1 + 99 * 0.2), rel=0.1)
        assert analysis.summary.successes / analysis.summary.trials == 0.01
    cell = analyses[0].cells[0]
    assert (cell.high - cell.low) / cell.rate > 0.36  # as for 91 successes, and no more


@pytest.mark.parametrize("weights", ["some", [], [0], [1, -1], [11], [np.nan], ["1"]])
def test_bad_weights_are_refused_by_name(feed, weights):
    with pytest.raises(InvalidRequestError, match="position_weights"):
        feed.configure(position_weights=weights)
    assert feed.info().settings.position_weights == (1, 0.5, 0.3)
