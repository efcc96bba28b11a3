"""A decision's total: the latest stands, whatever the order and however often it is sent."""

import itertools
import math

import pytest

from betabucket import ConflictError, InvalidRequestError
from tests.servers import START
from tests.service.calls import call


@pytest.fixture
def shop(client):
    return client.create_bandit("shop", ["a"], goal="value")


def revenue(bandit):
    return bandit.posteriors().values.sum()


def test_a_second_order_and_a_refund_are_new_totals(shop):
    id = shop.select().id
    for total in (120, 200, 80, 0):
        assert shop.update(id, 1, value=total) == "applied"
        assert revenue(shop) == total
    assert shop.update(id, 1, value=0) == shop.update(id, 1) == "duplicate"
    assert [(row.trials, row.successes) for row in shop.posteriors()] == [(1, 1)]


def test_the_latest_total_stands_in_any_order(shop):
    totals = [(120, START + 1), (200, START + 2), (80, START + 3)]
    for order in itertools.permutations(totals):
        values, times = zip(*order * 2, strict=True)
        reply = shop.update_batch([shop.select().id] * 6, 1, values=values, occurred_at=times)
        assert reply.statuses[3:] == ["duplicate"] * 3
    assert revenue(shop) == 6 * 80


def test_totals_with_no_times_follow_the_order_in_which_they_were_given(shop):
    first, second = shop.select_batch([None] * 2).ids
    shop.update_batch([first] * 3, 1, values=[50, 20, None])
    with shop.buffered() as orders:
        for total in (900, 300):
            orders.update(second, 1, value=total)
        orders.update(second, 1)
    assert revenue(shop) == 320


def test_correcting_a_vast_value_leaves_the_others_their_spread(shop):
    shop.record([None], ["a"], 5000, 200, values=20_000)
    id, before = shop.select().id, shop.posteriors().value_squares
    for total in (4006381333931, 100):  # a bar code, and the price
        shop.update(id, 1, value=total)
    assert revenue(shop) == 20_100
    assert shop.posteriors().value_squares == pytest.approx(before, rel=0.01)


def test_a_miss_is_a_refund_only_after_a_reward(shop):
    id = shop.select().id
    shop.update(id, 0, value=0, occurred_at=START + 60)
    shop.update(id, 1, value=40, occurred_at=START + 30)
    assert revenue(shop) == 40
    assert shop.update(id, 0, value=0, occurred_at=START + 90) == "applied"
    assert revenue(shop) == 0


def test_a_value_waits_for_its_window_and_can_then_only_fall(server, shop):
    shop.configure(attribution_window=60)
    id = shop.select().id
    shop.update(id, 1, value=100, occurred_at=START)
    assert revenue(shop) == 0
    server.advance(100)
    assert revenue(shop) == 100
    assert shop.update(id, 1, value=150, occurred_at=START + 80) == "late"
    assert shop.update(id, 1, value=30, occurred_at=START + 90) == "applied"
    assert revenue(shop) == 30


@pytest.mark.one_client
@pytest.mark.parametrize(("late", "standing"), [((150,), 150), ((30, 60), 60), ((30, 500), 200)])
def test_totals_on_both_sides_of_a_window_may_arrive_in_any_order(server, shop, late, standing):
    shop.configure(attribution_window=60)
    totals = [(100, START + 1), (200, START + 2), *zip(late, itertools.count(START + 80))]
    orders = list(itertools.permutations(totals))
    ids = shop.select_batch([None] * len(orders)).ids
    server.advance(100)
    for turn in zip(*orders, strict=True):
        values, times = zip(*turn, strict=True)
        shop.update_batch(ids, 1, values=values, occurred_at=times)
    assert revenue(shop) == standing * len(ids)
    assert shop.posteriors().value_squares.sum() == standing**2 * len(ids)


@pytest.mark.one_client
def test_totals_are_kept_only_until_the_horizon_and_only_once_there_are_any(server, shop):
    first, second = shop.select_batch([None] * 2).ids
    shop.update(first, 1)
    values = server.state("shop").values
    assert not values.grids()
    shop.update(second, 1, value=5)
    assert values.totals.grid.size == 1
    server.advance(shop.info().settings.update_horizon + 10)
    assert (values.totals.grid.size, revenue(shop)) == (0, 5)


@pytest.mark.parametrize(
    ("reward", "value", "words"),
    [
        (1, -5, "give what is left"),
        (1, math.inf, "0 to 1e15"),
        (1, "9", "number"),
        (0, 9, "reward"),
    ],
)
def test_a_bad_value_is_refused_and_nothing_is_stored(shop, reward, value, words):
    ids = shop.select_batch([None] * 2).ids
    for send in (
        lambda: shop.update(ids[0], reward, value=value),
        lambda: shop.update_batch(ids, [1, reward], values=[1, value]),
        lambda: shop.record([None] * 2, ["a"] * 2, 1, [1, reward], values=[1, value]),
    ):
        with pytest.raises(InvalidRequestError, match=words):
            send()
    assert not len(shop.posteriors())


@pytest.mark.one_client
def test_a_caller_with_no_client_must_time_its_totals(server, shop):
    with pytest.raises(Exception, match="so that a retry cannot undo a later total"):
        call(server, "Update", bandit="shop", id=shop.select().id, reward=1, value=3)


def test_a_record_has_values_and_its_key_covers_them(shop):
    rows = [None] * 2, ["a"] * 2, [100, 10], [4, 1]
    assert shop.record(*rows, values=[600, None], key="march")
    assert not shop.record(*rows, values=[600, None], key="march")
    with pytest.raises(ConflictError):
        shop.record(*rows, values=[700, None], key="march")
    assert revenue(shop) == 600
