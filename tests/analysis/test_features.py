"""The analysis of a bandit with Features."""

from collections import Counter

import numpy as np
import pytest

from benchmarks.analysis_truth import WATCHED, watch
from betabucket import Features, InvalidRequestError
from betabucket_server.analysis.analyze import list_cells
from betabucket_server.analysis.judging import feature_survey
from betabucket_server.service.views.view import BanditView

FEATURES = Features(["device", "country"], numbers=["age"])


@pytest.fixture
def feed(client):
    """ "a" pays 30% on iOS and "b" on the web, against 10%. Three quarters are on iOS."""
    random, rows = np.random.default_rng(0), 12_000
    contexts = {
        "device": random.choice(["ios", "web"], rows, p=[0.75, 0.25]),
        "country": random.choice(["DE", "FR", ""], rows),
        "age": random.integers(20, 60, rows),
    }
    arms = random.choice(["a", "b"], rows)
    rates = np.where((contexts["device"] == "ios") == (arms == "a"), 0.3, 0.1)
    bandit = client.create_bandit("feed", ["a", "b"], FEATURES)
    bandit.record(contexts, arms, 1, 1.0 * (random.random(rows) < rates))
    return bandit


def test_the_feature_that_changes_the_best_arm_comes_first(feed):
    first, *others = feed.analysis().features
    assert (first.name, first.matters) == ("device", True)
    assert first.importance == pytest.approx(1 / 6, abs=0.04)  # 25% against 30%
    assert [each.matters for each in others] == [False, False]


def by_code(analysis):
    return {finding.code: finding for finding in analysis.findings}


def rates(analysis):
    return {cell.arm: cell.rate for cell in analysis.cells}


def test_findings_name_what_matters_and_give_no_advice_about_buckets(feed):
    found = by_code(feed.analysis())
    assert list(found) == ["features_matter", "winners", "segments_differ", "no_control"]
    assert found["features_matter"].title == "“device” changes which arm is best"
    words = " ".join(f"{each.title} {each.detail} {each.advice}" for each in found.values())
    assert not any(word in words for word in ("bucket", "segment", "prior"))


def test_each_common_value_has_its_own_winner(feed):
    ios, web, *others = feed.analysis().buckets
    assert (ios.bucket, ios.feature, ios.value) == ("device=ios", "device", "ios")
    assert (ios.status, ios.leader, ios.differs) == ("settled", "a", False)
    assert (web.status, web.leader, web.differs) == ("settled", "b", True)
    assert {each.value for each in others if each.feature == "country"} == {"DE", "FR", ""}
    ends = [end for each in others if each.feature == "age" for end in each.value.split(" to ")]
    assert (ends[0], ends[-1], len(ends), sorted(ends)) == ("20", "59", 8, ends)


def test_counts_are_counts_or_are_not_given(feed):
    analysis = feed.analysis()
    assert analysis.summary.trials == 12_000
    buckets, cells = analysis.to_pandas("buckets"), analysis.to_pandas()
    assert buckets.groupby("feature")["trials"].sum()[["device", "country"]].eq(12_000).all()
    assert buckets["share"][0] == buckets["trials"][0] / 12_000
    assert buckets[["successes", "pending"]].isna().all(axis=None)
    assert cells[["trials", "successes", "pending"]].isna().all(axis=None)
    assert np.isnan(feed.analysis({"device": "ios", "country": "DE"}).buckets[0].trials)


def test_tables_say_which_feature_and_value(feed):
    analysis = feed.analysis()
    assert analysis.to_pandas("features").iloc[0][["name", "common_values"]].tolist() == [
        "device",
        2,
    ]
    cell = analysis.to_pandas().set_index(["feature", "value", "arm"]).loc["device", "web", "b"]
    assert 0.2 < cell["low"] < 0.3 < cell["high"] < 0.4
    assert cell["probability_best"] > 0.999


@pytest.mark.parametrize(
    ("context", "label", "a", "b"),
    [
        ({"device": "web"}, "device=web", 0.1, 0.3),
        ({"country": None}, "country missing", 0.25, 0.15),
        ({"age": 31.5}, "age=31.5", 0.25, 0.15),
        ({"age": 40, "device": "ios"}, "device=ios, age=40", 0.3, 0.1),
        ({}, "all traffic", 0.25, 0.15),
    ],
)
def test_a_partial_context_is_averaged_over_the_rest(feed, context, label, a, b):
    analysis = feed.analysis(context)
    assert [(each.bucket, each.status) for each in analysis.buckets] == [(label, "settled")]
    assert rates(analysis) == pytest.approx({"a": a, "b": b}, abs=0.025)
    assert analysis.summary.buckets == analysis.summary.settled == 9


def test_a_value_never_seen_has_no_verdict(feed):
    assert feed.analysis({"device": "watch"}).buckets[0].status == "starved"


def test_an_unknown_feature_is_refused_by_name(feed):
    with pytest.raises(InvalidRequestError, match="colour"):
        feed.analysis({"colour": "red"})


def test_the_overall_leader_is_not_the_arm_shown_where_rewards_are_easy(client):
    bandit = client.create_bandit("feed", ["lucky", "better"], Features(["page"]))
    pages, arms = ["easy", "easy", "hard", "hard"], ["lucky", "better"] * 2
    trials = np.array([180_000, 20_000, 20_000, 180_000])
    bandit.record({"page": pages}, arms, trials, np.rint(trials * [0.4, 0.5, 0.05, 0.1]))
    analysis = bandit.analysis()
    assert (analysis.summary.overall_leader, analysis.summary.overall_settled) == ("better", True)
    adjusted = {each.arm: each.adjusted_rate for each in analysis.arms}
    assert adjusted == pytest.approx({"lucky": 0.225, "better": 0.3}, abs=0.02)


def test_equal_arms_have_no_winner_among_hundreds_of_values(client):
    random = np.random.default_rng(0)
    bandit = client.create_bandit("feed", ["a", "b", "c"], Features(["city"]))
    for _ in range(40):
        batch = bandit.select_batch({"city": random.integers(200, size=500)})
        bandit.update_batch(batch.ids, random.random(500) < 0.2)
    analysis = bandit.analysis()
    assert analysis.summary.learning == 200
    assert set(by_code(analysis)) == {"no_winner", "no_feature_matters", "no_control"}


def test_fractional_rewards_that_differ_by_a_little_are_told_apart(client):
    random, arms = np.random.default_rng(0), ["a", "b"] * 10_000
    bandit = client.create_bandit("feed", ["a", "b"], Features(["city"]))
    rewards = np.tile([0.30, 0.31], 10_000) + random.uniform(-0.17, 0.17, 20_000)
    bandit.record({"city": random.integers(3, size=20_000)}, arms, 1, rewards)
    summary = bandit.analysis().summary
    assert (summary.overall_leader, summary.overall_settled) == ("b", True)


@pytest.mark.one_client
def test_equal_arms_seldom_have_a_winner_at_any_look_by_day_and_night(client):
    tally = Counter()
    for seed in range(4):
        watch(client, WATCHED["day and night"](seed), seed, 10, tally)
    assert tally["runs with a false winner"] <= 1


def test_a_value_whose_text_is_lost_is_known_by_its_hash(server, client):
    bandit = client.create_bandit("feed", ["a"], Features(["city"]))
    batch = bandit.select_batch({"city": ["Oslo"] * 50})
    server.restart()
    bandit.update_batch(batch.ids, 0.5)
    (bucket,) = bandit.analysis().buckets
    assert (bucket.value[0], len(bucket.value), bucket.trials) == ("#", 9, 50)
    bandit.select({"city": "Oslo"})
    assert bandit.analysis().buckets[0].value == "Oslo"


def test_values_that_read_alike_keep_their_own_cells(client):
    bandit = client.create_bandit("feed", ["x"], Features(["a", "a=b"]))
    bandit.record([{"a": "b=c", "a=b": "c"}], ["x"], 100, 10)
    cells = bandit.analysis().to_pandas()
    assert sorted(zip(cells["feature"], cells["value"], strict=True)) == [
        ("a", "b=c"),
        ("a=b", "c"),
    ]


def test_what_is_left_out_is_said(server, feed, monkeypatch):
    monkeypatch.setattr(feature_survey, "MOST_VALUES", 3)
    analysis = feed.analysis()
    assert by_code(analysis)["left_out"].detail.startswith("3 of 9 common values")
    assert [each.feature for each in analysis.buckets] == ["device", "device", "country"]
    assert (
        len(analysis.cells) == len(list_cells(BanditView(server.live("feed")), "").cells.arms) == 6
    )
    assert feed.analysis({"country": None}).buckets[0].status == "settled"


def test_no_winner_is_named_among_only_some_of_the_arms(client):
    arms = [str(arm) for arm in range(1001)]
    bandit = client.create_bandit("feed", arms, Features(["city"]))
    bandit.record({"city": ["Oslo"] * 1001}, arms, 1000, [900] + [100] * 1000)
    analysis = bandit.analysis()
    assert "1,000 of 1,001 arms" in by_code(analysis)["left_out"].detail
    assert (analysis.buckets[0].leader, analysis.buckets[0].status) == ("0", "learning")
    assert not analysis.summary.overall_settled


def test_arms_and_features_that_have_left_are_not_compared(feed):
    feed.pause_arms(["a"])
    feed.configure(buckets=Features(["device", "source"]))
    analysis = feed.analysis()
    assert [(each.name, each.common_values) for each in analysis.features] == [
        ("device", 2),
        ("source", 0),
    ]
    assert {cell.arm for cell in analysis.cells} == {"b"}
    assert "no_contest" in by_code(analysis)
    assert analysis.summary.settled == 0
    assert set(rates(feed.analysis({"source": "mail", "country": "DE"}))) == {"a", "b"}


@pytest.mark.parametrize("arms", [[], ["a", "b"]])
def test_a_new_bandit_has_an_analysis(client, arms):
    bandit = client.create_bandit("feed", arms, FEATURES)
    analysis = bandit.analysis()
    assert [each.importance for each in analysis.features] == [0, 0, 0]
    assert (analysis.findings[0].code, analysis.buckets) == ("no_data", [])
    assert analysis.to_pandas().empty
    (bucket,) = bandit.analysis({"age": 3}).buckets
    assert (bucket.status, bucket.leader) == ("starved", None)


def test_lift_and_the_timeline_are_those_of_the_whole_bandit(client):
    bandit = client.create_bandit("feed", ["a", "b"], FEATURES, exploration_ratio=0.5)
    batch = bandit.select_batch({"device": ["ios", "web"] * 2000})
    paid = np.random.default_rng(0).random(4000) < np.where(batch.explored, 0.3, 0.15)
    bandit.update_batch(batch.ids, paid)
    analysis = bandit.analysis()
    assert analysis.summary.lift.low < 1 < analysis.summary.lift.high
    assert sum(analysis.timeline.trials) == analysis.summary.trials == sum(batch.explored)
    assert {each.lift for each in analysis.buckets} == {None}
