import numpy as np
import pytest

from betabucket import Features
from tests.servers import START
from tests.service.calls import arms_by_name, counts, rates_in, select_as, shapes, withdraw


def test_exposure_and_outcome_go_and_later_updates_are_unknown(server, client):
    feed = client.create_bandit("feed", ["a"], update_horizon=100)
    old = feed.select()
    server.advance(101)
    kept, *bots = feed.select_batch([None] * 5).ids
    feed.update_batch([kept, *bots[:3]], [1, 1, 0.25, 0])
    statuses = feed.retract([*bots, bots[0], old.id, "nonsense", None]).statuses
    assert statuses == ["applied"] * 4 + ["duplicate", "late", "unknown", "unknown"]
    server.live("feed").save_snapshot()
    server.restart()
    assert feed.retract(bots).counts == {"duplicate": 4}
    assert feed.update_batch(bots, 1).counts == {"unknown": 4}
    assert (counts(feed), shapes(feed)) == ((1, 1, 0), (2, 1))
    assert arms_by_name(feed)["a"].exposures == 1
    assert server.live("feed").describe().format_version == 2


@pytest.mark.parametrize("wait", [0, 200])
@pytest.mark.one_client
def test_an_abandoned_batch_leaves_no_trace_in_rates_or_lift(server, client, wait):
    feed = client.create_bandit("feed", ["a"], attribution_window=10, exploration_ratio=0.99)
    real = feed.select_batch([None] * 1000)
    shown = [each.id for each in real if each.arm]
    feed.update_batch(shown[::5], 1)
    server.advance(200)
    before = feed.analysis()
    abandoned = feed.select_batch([None] * 1000)
    server.advance(wait)
    feed.retract(abandoned.ids)
    server.advance(200)
    after = feed.analysis()
    assert counts(feed) == (len(shown), len(shown[::5]), 0)
    assert after.arms[0].adjusted_rate == pytest.approx(before.arms[0].adjusted_rate)
    assert after.summary.lift == before.summary.lift


@pytest.mark.one_client
def test_retracted_outcomes_leave_the_period_that_had_them(server, client):
    feed = client.create_bandit("feed", ["a", "b", "c"])

    def show(arms, every):
        ids = feed.assign_batch([None] * 1000 * len(arms), list(np.repeat(list(arms), 1000))).ids
        feed.update_batch(ids, np.arange(len(ids)) % every == 0)
        server.advance(60)
        return ids

    show("ab", 5)
    bots = show("a", 1000)
    show("abc", 5)
    feed.retract(bots)
    assert feed.analysis().cells.columns["rate"] == pytest.approx([0.2] * 3, abs=0.01)


@pytest.mark.parametrize("later", [60, 3 * 3600, 20 * 3600])
@pytest.mark.one_client
def test_the_timeline_loses_them_where_it_had_them(server, client, later):
    feed = client.create_bandit("feed", ["a"])
    early, bots = feed.select_batch([None] * 2).ids, feed.select_batch([None] * 10).ids
    feed.update_batch(bots[:5], 0)
    server.advance(120)
    feed.update_batch(bots, [1, 0.5] * 5)
    server.advance(3600)
    feed.update_batch(early, [0, 1])
    server.advance(later)
    feed.retract(bots)
    for _ in range(2):
        timeline = feed.analysis().timeline
        for series in (timeline, timeline.arms[0]):
            assert [each for each in series.trials if each] == [2]
            assert [each for each in series.successes if each] == [1]
        (arm,) = feed.analysis(since=START + 3600).arms
        assert (arm.trials, arm.successes) == (2, 1)
        assert not any(arm.trials for arm in feed.analysis(until=START + 3600).arms)
        server.advance(600)


@pytest.mark.one_client
def test_a_page_id_takes_its_page_out_of_lift(server, client):
    feed = client.create_bandit("feed", ["a", "b"], exploration_ratio=0.999)
    page = feed.select_top(None, 2)
    feed.update_batch([*page.ids, page.page_id], 1)
    feed.retract([page.page_id])
    assert (feed.analysis().summary.lift.explored_trials, counts(feed)) == (0, (1, 1, 0))
    feed.retract(page.ids)
    assert (counts(feed), shapes(feed)) == ((0, 0, 0), (1, 1))


@pytest.mark.one_client
def test_a_withdrawal_after_a_retraction_takes_nothing_more(server, client):
    feed = client.create_bandit("feed", ["a"], attribution_window=10)
    feed.select()
    feed.retract(select_as(server, feed, "lost", ["default"]).ids)
    withdraw(server, feed, "lost")
    assert counts(feed) == (0, 0, 1)


@pytest.mark.parametrize(
    ("window", "bot_reward", "burst"), [(None, 0, False), (10, 1, False), (None, 1, True)]
)
@pytest.mark.one_client
def test_features_unlearn_what_bots_taught_and_nothing_else(
    server, client, window, bot_reward, burst
):
    feed = client.create_bandit(
        "feed", ["a", "b"], buckets=Features(["f"]), attribution_window=window
    )
    random = np.random.default_rng(0)
    contexts, arms = random.choice(["x", "y"], 5000), random.choice(["a", "b"], 5000)
    is_bot = np.arange(5000) >= 4000 if burst else random.random(5000) < 0.2
    contexts[is_bot], arms[is_bot] = "x", "a"
    ids = np.array(feed.assign_batch({"f": contexts}, arms).ids)
    feed.update_batch(ids, np.where(is_bot, bot_reward, random.random(5000) < 0.2))
    server.advance(1000)

    def rates():
        return np.concatenate([rates_in(feed, {"f": value}) for value in "xy"])

    assert abs(rates()[0] - 0.2) > 0.06
    feed.retract(ids[is_bot])
    assert rates() == pytest.approx([0.2] * 4, abs=0.04)


@pytest.mark.parametrize("window", [None, 10])
@pytest.mark.one_client
def test_a_retracted_order_takes_its_value_with_it(server, client, window):
    shop = client.create_bandit("shop", ["a"], goal="value", attribution_window=window)
    real, fraud = shop.select_batch([None] * 2).ids
    shop.update_batch([real, fraud], 1, values=[30, 5000], occurred_at=START)
    shop.retract([fraud, fraud])
    assert shop.update(fraud, 1, value=7, occurred_at=START + 1) == "unknown"
    server.advance(20)
    assert shop.posteriors().values.tolist() == [30]


@pytest.mark.one_client
def test_features_start_again_where_nearly_all_was_retracted(server, client):
    feed = client.create_bandit("feed", ["a", "b"], buckets=Features(["f"]))
    bots = feed.assign_batch([{"f": "x"}] * 1000, "a").ids
    real = feed.assign_batch([{"f": "x"}] * 200, ["a", "b"] * 100).ids
    feed.update_batch([*real, *bots], [1] * 40 + [0] * 160 + [1] * 1000)
    server.advance(1000)
    feed.retract(bots)
    assert rates_in(feed, {"f": "x"}) == pytest.approx([0.2] * 2, abs=0.05)


@pytest.mark.one_client
def test_features_stay_true_while_bots_are_retracted_as_they_come(client):
    feed = client.create_bandit("feed", ["a"], buckets=Features(["f"]))
    random = np.random.default_rng(0)
    for _ in range(20):
        is_bot = random.random(500) < 0.15
        contexts = np.where(is_bot, "x", random.choice(["x", "y", "z"], 500))
        ids = np.array(feed.select_batch({"f": contexts}).ids)
        feed.update_batch(ids, is_bot | (random.random(500) < 0.2))
        feed.retract(ids[is_bot])
    rates = [rates_in(feed, {"f": value})[0] for value in "xyz"]
    assert rates == pytest.approx([0.2] * 3, abs=0.05)
