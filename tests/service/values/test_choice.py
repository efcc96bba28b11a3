"""Choosing by value. benchmarks/value.py has the same shops at full size."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.value_worlds import Shop, by_value, outcome, play
from betabucket import Client, Features, Hashed, Segments
from tests.servers import LocalServer
from tests.service.calls import served

pytestmark = pytest.mark.one_client

PRICES = Shop(conversions=(0.06, 0.02), mean_orders=(150, 900), decisions=20_000, batch=1000)


def stocked(client, context=None, **options):
    """Each decision of the cheap arm is worth 9, and of the dear one 18."""
    shop = client.create_bandit("shop", ["cheap", "dear"], goal="value", **options)
    shop.record([context] * 2, ["cheap", "dear"], 10_000, [600, 200], values=[90_000, 180_000])
    return shop


def test_the_arm_that_earns_more_takes_the_traffic(client):
    assert outcome(client, PRICES, by_value(), seed=1).best_share > 0.85


def test_one_vast_order_does_not_keep_the_traffic(client):
    result = outcome(client, replace(PRICES, outlier_at=0), by_value(), seed=1)
    assert result.late_best_share > 0.85


def test_an_arm_whose_few_values_were_low_and_steady_stays_in_play(client):
    """Orders vary much, as the other arm shows, so 20 of them say little."""
    shop = client.create_bandit("shop", ["known", "unlucky"], goal="value")
    counts, means, spreads = np.array([[2000, 20], [130, 70], [8, 0.5]])
    sums = {"values": counts * means, "value_squares": counts * means**2 * (1 + spreads)}
    shop.record([None] * 2, ["known", "unlucky"], 25 * counts, counts, **sums)
    assert served(shop, 2000)["unlucky"] > 200


def test_the_unit_of_values_changes_no_decision(tmp_path):
    def arms(unit):
        shop = replace(PRICES, decisions=3000, batch=300)
        with LocalServer(tmp_path / str(unit)) as server, Client(server.address) as client:
            return np.hstack([arms for *_, arms in play(client, shop, by_value(unit), seed=1)])

    assert (arms(1) == arms(1000)).all()


def test_until_a_value_is_known_arms_compete_on_their_rates(client):
    shop = client.create_bandit("shop", ["a", "b"], goal="value")
    shop.record([None] * 2, ["a", "b"], 10_000, [600, 200], values=[None, 0])
    assert served(shop, 100) == {"a": 100}


@pytest.mark.parametrize(
    ("buckets", "context"),
    [(Segments(), "new"), (Hashed(["os"], 8), {"os": "ios"}), (Features(["os"]), {"os": "ios"})],
)
def test_the_goal_can_change_under_any_bucketing(client, buckets, context):
    shop = stocked(client, context, buckets=buckets)
    assert served(shop, 100, context)["dear"] > 95
    assert shop.select_top(context, 2).arms == ["dear", "cheap"]
    shop.configure(goal="rate")
    assert served(shop, 100, context)["cheap"] > 95


def test_the_cap_holds(client):
    assert served(stocked(client, max_arm_share=0.6), 1000)["dear"] == pytest.approx(600, abs=10)


def test_a_thin_bucket_starts_from_its_arms_values_at_its_own_level(client):
    shop = stocked(client, "usual")
    assert shop.posteriors("unseen").mean_values == pytest.approx([150, 900], rel=0.01)
    shop.record(["rich"], ["cheap"], 300, 20, values=20 * 450)
    cheap, dear = shop.posteriors("rich").mean_values
    assert (cheap, dear) == pytest.approx((450, 2700), rel=0.15)


def test_old_values_decay(server, client):
    shop = stocked(client, half_life=3600)
    server.advance(10 * 3600)
    shop.record([None] * 2, ["cheap", "dear"], 10_000, [600, 200], values=[90_000, 20_000])
    assert served(shop, 100) == {"cheap": 100}
    assert shop.posteriors().values.tolist() == [180_000, 200_000]


def test_a_rerank_holds_values_against_scores(client):
    shop = stocked(client, protected_slots=0)
    items = ["first", "second", "cheap", "dear"]
    assert shop.rerank(None, items, scores=[24, 10, 9, 9], weight=1).items == [
        "first",
        "dear",
        *items[1:3],
    ]
    assert shop.rerank(None, items, scores=[45, 44, 40, 39], weight=1).items == items


def test_features_tell_values_apart_through_a_restart_and_a_retraction(server, client):
    buckets = Features(["os", "day"], numbers=["age"])
    shop = client.create_bandit("shop", ["a", "b"], buckets=buckets, goal="value")
    young, old = ({"os": "ios", "day": "mon", "age": age} for age in (20, 60))
    means = np.array([100, 250, 500, 200])
    shop.record([young, young, old, old], ["a", "b"] * 2, 10_000, 400, values=400 * means)
    mistake = shop.assign(young, "a").id
    shop.update(mistake, 1, value=1e6)
    shop.retract([mistake])
    server.live("shop").save_snapshot()
    server.restart()
    with Client(server.address, timeout=30) as again:
        shop = again.bandit("shop")
        assert (served(shop, 50, young), served(shop, 50, old)) == ({"b": 50}, {"a": 50})
        assert shop.posteriors(young).mean_values == pytest.approx(means[:2], rel=0.03)
        analysis = shop.analysis({"age": 60})
    assert [each.name for each in analysis.features if each.matters] == ["age"]
    assert [(cell.arm, cell.mean_value) for cell in analysis.cells] == [("a", 500), ("b", 200)]
