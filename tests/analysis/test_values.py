"""Under the goal of value, the analysis gives plain revenue, and claims no more than it shows."""

import numpy as np
import pytest

from benchmarks.value_worlds import Shop, by_value, play
from tests.servers import START

pytestmark = pytest.mark.one_client


@pytest.fixture
def shop(client):
    return client.create_bandit("shop", ["cheap", "dear"], goal="value")


def codes(analysis):
    return {finding.code for finding in analysis.findings}


def test_the_winner_and_every_table_are_by_value(shop):
    shop.record([None] * 2, ["cheap", "dear"], 50_000, [3000, 1000], values=[450_000, 900_000])
    analysis = shop.analysis()
    assert (analysis.buckets[0].status, analysis.summary.overall_leader) == ("settled", "dear")
    dear, cheap = analysis.cells
    assert (dear.total_value, dear.mean_value) == (900_000, 900)
    assert 15 < dear.value_low < 18 < dear.value_high < 21
    assert cheap.expected_loss == pytest.approx(9, rel=0.01)
    arms = analysis.to_pandas("arms")
    assert arms["adjusted_value"].tolist() == pytest.approx([9, 18], rel=0.01)
    assert analysis.to_pandas("buckets")["total_value"].tolist() == [1_350_000]

    shop.configure(goal="rate")
    analysis = shop.analysis()
    assert analysis.summary.overall_leader == "cheap"
    assert "total_value" not in {*analysis.to_pandas(), *analysis.to_pandas("arms")}


def test_an_outlier_counts_in_full_and_wins_nothing(shop):
    shop.record([None] * 2, ["cheap", "dear"], 5000, [300, 100], values=[45_000, 90_000])
    shop.record([None], ["cheap"], 1, 1, values=150_000)
    analysis = shop.analysis()
    cheap = next(cell for cell in analysis.cells if cell.arm == "cheap")
    assert cheap.value_per_trial == pytest.approx(39, rel=0.01)
    assert cheap.value_low < 9
    assert {"no_winner", "value_outlier"} <= codes(analysis)
    assert shop.posteriors().mean_values[0] < 200


def test_rewards_with_no_values_are_pointed_out(shop):
    shop.record([None], ["cheap"], 1000, 50)
    assert "values_missing" in codes(analysis := shop.analysis())
    assert analysis.summary.total_value is None


def test_a_refund_comes_off_the_time_of_its_order(server, shop):
    first = shop.assign(None, "dear").id
    shop.update(first, 1, value=900)
    server.advance(3600)
    shop.update(shop.assign(None, "cheap").id, 1, value=150)
    shop.update(first, 1, value=400)
    assert shop.analysis().timeline.values == [400, 150]
    assert shop.analysis(until=START + 600).summary.total_value == 400
    assert [cell.total_value for cell in shop.analysis(since=START + 600).cells] == [150]


def test_lift_is_of_value(client):
    prices = Shop((0.06, 0.02), (150, 900), decisions=40_000, batch=4000)
    prices.settings["exploration_ratio"] = 0.5
    *_, lift = (
        bandit.analysis().summary.lift for bandit, *_ in play(client, prices, by_value(), 1)
    )
    assert lift.credible
    assert lift.explored_rate < lift.control_rate
    assert lift.control_value == pytest.approx(9, rel=0.15)
    assert lift.lift == pytest.approx(lift.explored_value / lift.control_value - 1)


def test_equal_arms_with_heavy_tails_seldom_have_a_winner(client):
    random, shop = np.random.default_rng(0), client.create_bandit("a", ["a", "b"], goal="value")
    orders = random.lognormal(-(1.5**2) / 2, 1.5, (1000, 200))
    orders *= np.arange(200) < random.binomial(1000, 0.05, (1000, 1))
    sums = {"values": orders.sum(axis=1), "value_squares": (orders**2).sum(axis=1)}
    shop.record(np.arange(1000) // 2, ["a", "b"] * 500, 1000, (orders > 0).sum(axis=1), **sums)
    analysis = shop.analysis()
    assert not analysis.summary.settled
    assert not analysis.summary.overall_settled
    held = np.mean([cell.value_low < 0.05 < cell.value_high for cell in analysis.cells])
    assert 0.93 < held < 0.995
