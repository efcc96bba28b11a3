"""Verdicts when the base rate moves, and with a look after every period."""

import numpy as np
import pytest

from benchmarks.verdicts import WORLDS, judge, unpaced
from betabucket import Prior
from tests.servers import START

DAY = 86_400


def shares(world, runs, periods=100):
    with unpaced():
        results = [judge(WORLDS[world], seed, periods) for seed in range(runs)]
    return {name: np.mean([each[name] for each in results]) for name in results[0]}


@pytest.mark.parametrize(
    "world",
    [
        "4%, 4%, 2%",
        "three equal, day and night",
        "a worse arm joins as the base doubles",
        "three equal, bursts",
        "an equal arm joins, late rewards",
    ],
)
def test_no_false_winner_is_named_at_any_look(world):
    found = shares(world, runs=5, periods=70)
    assert found["false winner"] <= 0.2
    assert WORLDS[world].delay or found["coverage"] > 0.8


def test_a_real_winner_is_found_and_a_steady_rate_raises_no_warning():
    found = shares("2%, 3%, 4%, 6%", runs=5)
    assert found["true winner"] >= 0.6
    assert found["base_rate"] == 0


def test_lift_is_declared_only_where_there_is_some():
    assert shares("4%, 4%, with a control group", runs=5, periods=40)["lift"] == 0
    assert shares("2%, 4%, with a control group", runs=2, periods=20)["lift"] == 1


def with_history(server, client, days, **options):
    """Each day has the trials and successes of "old", then of "new"."""
    bandit, counts = client.create_bandit("feed", ["old", "new"], **options), np.array(days)
    times = np.repeat(server.clock() - DAY * np.arange(len(days), 0, -1), 2)
    arms = ["old", "new"] * len(days)
    bandit.record(["s"] * len(arms), arms, *counts.reshape(-1, 2).T, occurred_at=times)
    return bandit


def test_the_arm_that_is_better_side_by_side_wins_though_its_counts_are_worse(server, client):
    slump, boom = [(90_000, 1800), (10_000, 150)], [(10_000, 800), (90_000, 5400)]
    analysis = with_history(server, client, [slump, boom]).analysis()
    assert (analysis.buckets[0].status, analysis.buckets[0].leader) == ("settled", "old")
    assert [each.rate for each in analysis.cells] == pytest.approx([0.05, 0.0375], rel=0.01)
    assert analysis.summary.overall_leader == "old"


@pytest.mark.parametrize(("prior", "warned"), [(Prior(1, 1), True), (Prior.learned(), False)])
def test_arms_that_hardly_ran_together_have_no_winner(server, client, prior, warned):
    days = [[(50_000, 1000), (0, 0)], [(40, 2), (50_000, 1600)]]
    analysis = with_history(server, client, days, prior=prior).analysis()
    assert (analysis.buckets[0].status, analysis.summary.overall_settled) == ("learning", False)
    assert ("base_rate" in {each.code for each in analysis.findings}) == warned


def serve(server, bandit, rates, order):
    """An hour's decisions, whose outcomes are sent an arm at a time."""
    server.advance(3600)
    batch = bandit.select_batch(["s"] * 2000)
    for arm in order:
        ids = np.array(batch.ids)[np.array(batch.arms) == arm].tolist()
        bandit.update_batch(ids, np.diff(np.floor(np.arange(len(ids) + 1) * rates[arm])))


@pytest.mark.one_client
@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
def test_a_worse_newcomer_never_wins_whichever_arm_is_reported_first(server, client, order):
    bandit = client.create_bandit("feed", ["old"])
    for _ in range(5):
        serve(server, bandit, {"old": 0.02}, ["old"])
    bandit.add_arms(["new"])
    for _ in range(3):
        serve(server, bandit, {"old": 0.08, "new": 0.06}, order)
        analysis = bandit.analysis()
        assert analysis.buckets[0].status == "learning"
        assert all(each.high < 0.25 for each in analysis.cells)


@pytest.mark.one_client
def test_an_arm_whose_outcomes_all_come_late_is_not_compared_with_the_last_hours(server, client):
    bandit, late = client.create_bandit("feed", ["a", "b"]), []
    for rate in (0.2, 0.2, 0.2, 0.2, 0.05, 0.05, 0.05):
        server.advance(3600)
        rewards = 1.0 * (np.arange(1000) < 1000 * rate)
        bandit.update_batch(bandit.select_batch(["s"] * 1000, candidates=["a"]).ids, rewards)
        late.append((bandit.select_batch(["s"] * 1000, candidates=["b"]).ids, rewards))
    for ids, rewards in late:
        bandit.update_batch(ids, rewards)
    assert bandit.analysis().buckets[0].status == "learning"


@pytest.mark.one_client
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("gap", [0, 1])
def test_clicks_and_misses_that_are_sent_apart_are_no_move_of_the_rate(server, client, first, gap):
    bandit, rewards = client.create_bandit("feed", ["a", "b"]), 1.0 * (np.arange(1000) % 10 == 0)
    for _ in range(12):
        ids = []
        server.clock.time += 1
        for arm in "abab":
            server.clock.time += gap
            ids += bandit.select_batch(["s"] * 250, candidates=[arm]).ids
        for reward in (first, 1 - first):
            bandit.update_batch(
                np.array(ids)[rewards == reward].tolist(), rewards[rewards == reward]
            )
    # Only the first rounds, which show how outcomes are sent, may end a period.
    assert server.state("feed").cells.grid.headers["opened_at"].max() < START + 3 * (1 + 4 * gap)


@pytest.mark.parametrize(("pause", "leader"), [(1, "new"), (3600, "old")])
def test_each_load_of_history_with_no_times_is_a_period(server, client, pause, leader):
    bandit = client.create_bandit("feed", ["old", "new"])
    bandit.record(["s"] * 2, ["old", "new"], [90_000, 10_000], [1800, 150])
    server.advance(pause)
    bandit.record(["s"] * 2, ["old", "new"], [10_000, 90_000], [800, 5400])
    assert bandit.analysis().buckets[0].leader == leader


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_counts_that_have_all_but_decayed_to_nothing(server, client):
    bandit = with_history(server, client, [[(100, 5), (100, 9)]], half_life=DAY / 600)
    assert bandit.analysis().buckets[0].status == "starved"


def test_a_steady_base_rate_is_one_period_whose_counts_stand_as_they_are(server, client):
    days = [[(1000, 40), (1000, 50)], [(300, 12), (1700, 85)], [(100, 4), (1900, 95)]]
    cells = with_history(server, client, days).analysis().cells
    assert [(each.alpha, each.beta) for each in cells] == [(231, 4371), (57, 1345)]


def test_periods_survive_a_restart(server, client):
    days = [[(9000, 180), (1000, 15)], [(1000, 80), (9000, 540)], [(500, 5), (500, 4)]]
    bandit = with_history(server, client, days, half_life=DAY)
    before = list(bandit.analysis().cells)
    server.restart()
    assert list(bandit.analysis().cells) == before


def test_rates_do_not_drift_as_arms_come_and_go(server, client):
    """Lucky arms are kept and then do worse, which looks like a base rate that always falls."""
    random, bandit = np.random.default_rng(0), client.create_bandit("feed", prior=Prior(1, 10))
    rates = random.beta(8, 72, 160)
    bandit.add_arms([str(arm) for arm in range(10)])
    for arm in range(10, 160):
        server.advance(1)
        bandit.add_arms([str(arm)])
        bandit.retire_arms([str(arm - 10)])
        batch = bandit.select_batch(["s"] * 500)
        bandit.update_batch(
            batch.ids, 1.0 * (random.random(500) < rates[np.array(batch.arms, int)])
        )
    cells = [each for each in bandit.analysis().cells if each.trials > 500 and int(each.arm) > 120]
    ratios = [each.rate / (each.successes / each.trials) for each in cells]
    assert np.mean(ratios) == pytest.approx(1, abs=0.15)


@pytest.mark.one_client
def test_intervals_hold_though_the_bandit_drops_arms_while_they_are_unlucky():
    world = WORLDS["five equal, a daily wave"]  # Central intervals hold 88% here.
    with unpaced():
        covered = [judge(world, seed, periods=40, every=10)["coverage"] for seed in range(40)]
    assert 0.92 <= np.mean(covered) <= 0.98
