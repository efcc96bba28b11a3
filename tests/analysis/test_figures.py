import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

from betabucket import Hashed, InvalidRequestError, NotFoundError, Prior, Segments, aio
from betabucket_server.analysis import analyze
from tests.servers import START

DAY = 86_400


def test_a_cells_figures(client):
    bandit = client.create_bandit("feed", ["a", "b"])
    bandit.record([None], ["a"], [1], [1])
    first, second = bandit.analysis().cells
    assert first[:7] == ("default", "a", 1, 1, 0, 2, 1)
    assert first[7:12] == pytest.approx(
        (2 / 3, *stats.beta(2, 1).interval(0.95), 2 / 3, 1 / 12), 1e-5
    )
    assert (second.arm, second.probability_best) == ("b", pytest.approx(1 / 3))


def test_under_a_fixed_prior_cells_are_the_posteriors_that_draws_use(server, client):
    bandit = client.create_bandit(
        "feed", ["a", "b"], prior=Prior(2, 30), half_life=100, attribution_window=9
    )
    bandit.add_arms(["own"], prior=Prior(5, 5))
    bandit.record(["x", "x", "y"], ["a", "b", "a"], [100, 50, 20], [10, 2.5, 3])
    server.advance(100)
    bandit.select_batch(["x"] * 7)
    fields = ["arm", "alpha", "beta", "trials", "successes", "pending"]
    ours, theirs = (
        rows.to_pandas()[fields].sort_values("arm").to_numpy().tolist()
        for rows in (bandit.analysis("x"), bandit.posteriors("x"))
    )
    assert ours == theirs


def test_the_asyncio_client_gets_the_same(server, client):
    bandit = client.create_bandit("feed", ["a", "b"])
    bandit.record(["x", "y"], ["a", "b"], [100, 50], [10, 2])

    async def fetch():
        async with aio.Client(server.address) as other:
            return await (await other.bandit("feed")).analysis()

    assert asyncio.run(fetch()) == bandit.analysis()


@pytest.mark.parametrize("arms", [[], ["a"]])
@pytest.mark.parametrize("buckets", [Segments(), Segments(["x"]), Hashed(["f"], 8)])
def test_a_bandit_with_nothing_in_it(client, arms, buckets):
    analysis = client.create_bandit("new", arms, buckets=buckets, exploration_ratio=0.5).analysis()
    assert analysis.findings[0].code == "no_data"
    assert (
        len(analysis.to_pandas("buckets"))
        == analysis.summary.starved
        == (buckets == Segments(["x"]))
    )
    assert analysis.to_pandas("arms")["arm"].tolist() == arms
    assert analysis.to_pandas("timeline").empty


def test_a_large_bandit_comes_whole_or_cut_to_the_busiest(client, monkeypatch):
    monkeypatch.setattr(analyze, "CELLS_LISTED", 500)
    arms = [f"arm{n}" for n in range(30)]
    bandit = client.create_bandit("large", arms, buckets=Hashed(["f"], 100))
    buckets = np.repeat(np.arange(100), 30)
    bandit.record(buckets.tolist(), arms * 100, 100 + buckets, np.arange(3000) % 30)

    whole, cut = bandit.analysis(), bandit.analysis(busiest=50)
    frame = whole.to_pandas()
    assert (len(frame), frame["trials"].sum()) == (3000, whole.summary.trials)
    assert np.allclose(frame.groupby("bucket")["probability_best"].sum(), 1)
    assert [each.bucket for each in cut.buckets] == list(range(99, 49, -1))
    assert cut.summary == whole.summary
    assert set(cut.cells) < set(whole.cells)


def test_one_bucket_can_be_asked_for(client):
    hashed = client.create_bandit("hashed", ["a"], buckets=Hashed(["f"], 1000))
    analysis = hashed.analysis({"f": "foo"})
    assert (analysis.buckets[0].bucket, analysis.summary.buckets, len(analysis.cells)) == (
        784,
        0,
        1,
    )
    with pytest.raises(InvalidRequestError, match="no such bucket"):
        hashed.analysis(1000)
    with pytest.raises(NotFoundError, match="has not been seen"):
        client.create_bandit("open", ["a"]).analysis("nobody")


def test_cold_start_judges_an_arm_once_it_has_had_its_day(server, client):
    bandit = client.create_bandit("feed", ["quick", "slow", "never", "young", "unshown"])
    for arm in ("quick", "slow", "never"):
        bandit.update(bandit.select(candidates=[arm]).id, float(arm == "quick"))
    server.advance(DAY + 60)
    for arm in ("slow", "young"):
        bandit.update(bandit.select(candidates=[arm]).id, 1)
    cold = bandit.analysis().summary.cold_start
    assert (cold.judged, cold.rewarded, cold.young, cold.young_rewarded) == (3, 1, 1, 1)
    assert cold.share == pytest.approx(1 / 3)


def test_concentration(client):
    arms, trials = [str(n) for n in range(20)], np.arange(20) ** 2
    bandit = client.create_bandit("feed", arms)
    bandit.record([None] * 20, arms, trials, np.zeros(20))
    spread, shares = bandit.analysis().summary.concentration, trials / trials.sum()
    gini = abs(shares[:, None] - shares).sum() / (2 * 20)
    assert tuple(vars(spread).values()) == pytest.approx((shares[-1], shares[-2:].sum(), gini))


def test_the_timeline_has_closed_bins_and_the_open_one(server, client):
    bandit = client.create_bandit("feed", ["a", "b"])
    bandit.update_batch(bandit.select_batch([None] * 3, candidates=["a"]).ids, [1, 0, 0])
    server.advance(180)
    bandit.update_batch(bandit.select_batch([None] * 2, candidates=["b"]).ids, 1)
    timeline = bandit.analysis().timeline
    assert timeline.starts == [START, START + 180]
    assert (timeline.trials, timeline.successes) == ([3, 2], [1, 2])
    assert [(each.arm, each.trials) for each in timeline.arms] == [("a", [3, 0]), ("b", [0, 2])]


def test_arms_and_segments_may_come_and_go_during_an_analysis(client):
    arms, segments = [f"kept{n}" for n in range(20)], [f"s{n}" for n in range(1000)]
    bandit = client.create_bandit("feed", arms, exploration_ratio=0.9)
    bandit.update_batch(bandit.select_batch(segments).ids, 0.5)

    def churn():
        for turn in range(25):
            bandit.add_arms([f"new{turn}-{n}" for n in range(turn + 1)])
            bandit.configure(exploration_ratio=0.5 + turn / 100)
            bandit.update_batch(bandit.select_batch([*segments, f"t{turn}"]).ids, 0.5)
            bandit.forget_arms([f"new{turn}-0"])
            bandit.forget_segments([f"t{turn}"])

    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        while True:
            cells = bandit.analysis(busiest=100).cells.columns
            assert ((cells["low"] > 0) & (cells["high"] < 1)).all()
            if churning.done():
                break
        churning.result()
