import numpy as np
import pytest

from betabucket import Segments
from betabucket_server.analysis.figures.lift import lifts, sample_ratio
from betabucket_server.model.format.decisions import GROUPS

RUNS = 600
STEADY, RAMP = ([0.8], [1.0]), ([0.1, 0.5, 0.9], [0.5, 1.0, 2.0])


def simulate(random, ratios, drift, true_lift, returning, users=3000):
    """Tallies of users who keep their side, and differ in how often they come and click."""
    points, groups = random.random(users), random.integers(GROUPS, size=users)
    visits = random.lognormal(1, 1, users) if returning else np.ones(users)
    keenness = random.beta(1, 8, users).clip(0, 0.4)
    tallies = np.zeros((len(ratios), 2, 2 * GROUPS))
    for period, (ratio, base) in enumerate(zip(ratios, drift, strict=True)):
        explored = points < ratio
        trials = random.poisson(visits)
        successes = random.binomial(trials, keenness * base * (1 + true_lift * explored))
        places = groups + GROUPS * ~explored
        tallies[period] = [np.bincount(places, each, 2 * GROUPS) for each in (trials, successes)]
    return tallies.reshape(-1, 2, 2, GROUPS)


@pytest.mark.parametrize("true_lift", [0, 0.2])
@pytest.mark.parametrize("returning", [False, True])
@pytest.mark.parametrize("plan", [STEADY, RAMP], ids=["steady", "ramp under drift"])
def test_the_interval_covers_the_truth_95_times_in_100(plan, returning, true_lift):
    random = np.random.default_rng(1)
    runs = [simulate(random, *plan, true_lift, returning) for _ in range(RUNS)]
    found = lifts(np.concatenate(runs), np.arange(RUNS) * len(plan[0]))

    assert 0.925 <= np.mean([each.low <= true_lift <= each.high for each in found]) <= 0.975
    assert sum(sample_ratio(run, np.array(plan[0])).mismatch for run in runs) <= 2
    if not true_lift:
        assert np.mean([each.credible for each in found]) <= 0.025


def test_a_few_heavy_users_and_a_small_control_group_are_no_mismatch():
    random = np.random.default_rng(2)
    runs = (simulate(random, [0.99], [1], 0, returning=True, users=200) for _ in range(RUNS))
    assert sum(sample_ratio(run, np.array([0.99])).mismatch for run in runs) <= 2


def test_faults_in_two_periods_do_not_cancel():
    tallies = simulate(np.random.default_rng(3), [0.4, 0.6], [1, 1], 0, returning=False)
    check = sample_ratio(tallies, np.array([0.6, 0.4]))
    assert check.observed == pytest.approx(check.expected, abs=0.02)
    assert check.mismatch


def play(bandit, random, rate, report_control=True, rows=6000):
    users = random.integers(3000, size=rows)
    segments = np.where(users % 2, "odd", "even")
    batch = bandit.select_batch(segments.tolist(), units=users.astype(str).tolist())
    explored = np.array(batch.explored)
    rewards = (random.random(rows) < rate(segments, explored)).astype(float)
    sent = explored | report_control
    bandit.update_batch(np.array(batch.ids)[sent].tolist(), rewards[sent])


def codes(analysis):
    return [finding.code for finding in analysis.findings]


def test_a_ramp_while_the_base_rate_rises_is_no_lift(client):
    bandit, random = client.create_bandit("ramp", ["a", "b"]), np.random.default_rng(0)
    for ratio, base in [(0.1, 0.05), (0.5, 0.1), (0.9, 0.3), (1, 0.6)]:
        bandit.configure(exploration_ratio=ratio)
        play(bandit, random, lambda *_, base=base: base)
    analysis = bandit.analysis()
    assert analysis.summary.lift.low < 0 < analysis.summary.lift.high < 0.25
    assert not analysis.summary.sample_ratio.mismatch
    assert "lift_unclear" in codes(analysis)


def test_a_lift_is_found_in_the_segment_that_has_it(client):
    bandit = client.create_bandit("b", ["a"], buckets=Segments(), exploration_ratio=0.5)
    play(
        bandit, np.random.default_rng(0), lambda s, explored: 0.2 + 0.2 * (explored & (s == "odd"))
    )
    analysis = bandit.analysis()
    found = {each.bucket: each.lift for each in analysis.buckets}
    assert found["odd"].low < 1 < found["odd"].high
    assert (found["odd"].credible, found["even"].credible) == (True, False)
    assert analysis.summary.lift.explored_trials + analysis.summary.lift.control_trials == 6000
    assert "lift_positive" in codes(analysis)


@pytest.mark.parametrize("rows", [100, 6000])
def test_a_control_group_that_is_never_observed_is_a_warning_and_no_lift(client, rows):
    """growthbook/growthbook#4439"""
    bandit = client.create_bandit("b", ["a", "b"], exploration_ratio=0.9)
    play(bandit, np.random.default_rng(0), lambda *_: 0.3, report_control=False, rows=rows)
    analysis = bandit.analysis()
    (warning,) = (finding for finding in analysis.findings if finding.code == "sample_ratio")
    assert warning.warning
    assert "should have 10%" in warning.detail
    assert [each.lift.lift for each in (analysis.summary, *analysis.buckets)] == [None] * 3


def test_a_control_group_that_is_half_reported_withholds_the_lift(client):
    bandit, random = (
        client.create_bandit("b", ["a"], exploration_ratio=0.7),
        np.random.default_rng(0),
    )
    for report_control in (True, False):
        play(bandit, random, lambda *_: 0.3, report_control)
    analysis = bandit.analysis()
    assert analysis.summary.lift.lift is None
    assert {"lift_withheld", "sample_ratio"} <= set(codes(analysis))


@pytest.mark.parametrize("ratio", [0, 1])
@pytest.mark.parametrize("rows", [20, 6000])
def test_waiting_is_not_advised_while_everyone_is_on_one_side(client, ratio, rows):
    bandit = client.create_bandit("b", ["a"], exploration_ratio=0.5)
    play(bandit, np.random.default_rng(0), lambda *_: 0.3, rows=rows)
    bandit.configure(exploration_ratio=ratio)
    (answer,) = (each for each in bandit.analysis().findings if each.code.startswith("lift"))
    assert f"exploration_ratio is {ratio}" in answer.advice


def test_a_bandit_that_decides_nothing_says_why_it_has_no_outcomes(client):
    bandit = client.create_bandit("b", ["a"], exploration_ratio=0)
    play(bandit, np.random.default_rng(0), lambda *_: 0.3, rows=100)
    assert "control group" in bandit.analysis().findings[0].detail


def test_lists_are_compared_by_their_pages_and_the_answer_says_so(client):
    bandit = client.create_bandit("b", ["a", "b", "c"], exploration_ratio=0.5)
    lists = list(bandit.select_top_batch([None] * 2000, 2))
    bandit.update_batch([id_ for each in lists for id_ in each.ids], 0.5)
    assert "page_id" in bandit.analysis().findings[1].advice

    bandit.update_batch([each.page_id for each in lists], np.arange(2000) % 2)
    lift = bandit.analysis().summary.lift
    assert lift.explored_trials + lift.control_trials == 2000
    assert lift.low < 0 < lift.high
