from dataclasses import replace

import numpy as np
import pytest

from benchmarks import prior_worlds
from benchmarks.prior_worlds import Run
from benchmarks.regret_served import ServedPolicy
from betabucket import Hashed, Prior
from betabucket_cli.simulation.play import play
from betabucket_cli.simulation.rates import LogitRates
from betabucket_cli.simulation.world import Runs, World
from betabucket_server.model.arrays.types import NO_FLOATS, NO_INTS
from betabucket_server.service import reading
from betabucket_server.service.columns import Contexts, NameLists
from betabucket_server.service.deciding import selecting
from betabucket_server.service.deciding.batch import Batch
from betabucket_server.service.learning import updating

RATES = {"poor": 0.01, "fair": 0.02, "good": 0.06}


def teach(bandit, contexts=tuple("abcdefgh")):
    rows = [
        (context, arm, 5000, 5000 * rate) for context in contexts for arm, rate in RATES.items()
    ]
    bandit.record(*map(list, zip(*rows, strict=True)))


def cells(bandit, context):
    return {cell.arm: cell for cell in bandit.posteriors(context)}


def means(bandit, context):
    return {
        arm: cell.alpha / (cell.alpha + cell.beta) for arm, cell in cells(bandit, context).items()
    }


@pytest.fixture
def feed(client):
    return client.create_bandit("feed", list(RATES), prior=Prior.learned())


def test_it_serves_every_arm_before_there_is_data(feed):
    assert set(feed.select_batch(["a"] * 200).arms) == set(RATES)


def test_a_new_segment_starts_from_the_others_with_counts_of_its_own(server, feed):
    teach(feed)
    server.advance(0)
    assert means(feed, "new") == pytest.approx(RATES, rel=0.1)
    assert {cell.trials for cell in feed.posteriors("new")} == {0}
    assert list(feed.select_batch(["new"] * 200).arms).count("good") > 190


def test_a_fixed_prior_shares_nothing_until_it_is_changed(server, client):
    feed = client.create_bandit("feed", list(RATES))
    teach(feed)
    server.advance(0)
    assert {(cell.alpha, cell.beta) for cell in feed.posteriors("new")} == {(1, 1)}
    feed.configure(prior=Prior.learned())
    server.advance(0)
    assert means(feed, "new") == pytest.approx(RATES, rel=0.1)


def test_posteriors_are_what_selection_draws_from(server, feed):
    teach(feed)
    feed.record(["odd"], ["good"], [300], [1])
    server.advance(0)
    shown = cells(feed, "odd").values()
    shapes = np.transpose([(cell.alpha, cell.beta) for cell in shown])
    winners = np.random.default_rng(0).beta(*shapes, (20_000, 3)).argmax(axis=1)
    served = list(feed.select_batch(["odd"] * 20_000).arms)
    for place, cell in enumerate(shown):
        assert served.count(cell.arm) / 20_000 == pytest.approx((winners == place).mean(), abs=0.02)


def test_a_cell_that_came_since_the_fit_leaves_the_others_as_they_were():
    run = Run(prior_worlds.World(30, 40, LogitRates(0.1), periods=3), seed=0).play()
    bucket = Contexts(1, hash_buckets=np.array([10]))
    before = reading.bucket_posteriors(run.live, bucket, 0, "")
    tried = np.flatnonzero(before.counts[0])
    new = next(arm for arm in range(tried[0], tried[-1]) if arm not in tried)
    only = NameLists("candidates", [str(new)], NO_INTS)
    served = selecting.select(run.live, Batch(bucket, by_number=True), candidates=only)
    updating.report(run.live, served.selection.ids, np.ones(1), NO_FLOATS)
    after = reading.bucket_posteriors(run.live, bucket, 0, "")
    assert after.alphas == pytest.approx(before.alphas + (np.arange(40) == new))
    assert after.betas == pytest.approx(before.betas)


def test_analysis_has_more_doubt_than_draws_do_and_keeps_an_arms_own_prior(server, feed):
    teach(feed)
    feed.add_arms(["known"], prior=Prior(3, 7))
    feed.record(["thin"], ["good"], [20], [1])
    server.advance(0)
    drawn, told = cells(feed, "thin"), {cell.arm: cell for cell in feed.analysis("thin").cells}
    for arm in RATES:
        assert told[arm].alpha < drawn[arm].alpha
        assert told[arm].low < RATES[arm] < told[arm].high
    assert (told["known"].alpha, told["known"].beta) == (3, 7)


def test_a_new_arm_starts_from_the_others_unless_it_has_its_own_prior(server, feed):
    teach(feed)
    feed.add_arms(["new"])
    feed.add_arms(["known"], prior=Prior(3, 7))
    server.advance(0)
    assert 0.01 < means(feed, "a")["new"] < 0.06
    known = cells(feed, "a")["known"]
    assert (known.alpha, known.beta) == (3, 7)


def test_hash_buckets_share_it(server, client):
    feed = client.create_bandit("feed", list(RATES), Hashed(["user"], 1000), Prior.learned())
    teach(feed, range(8))
    server.advance(0)
    assert means(feed, {"user": "someone"}) == pytest.approx(RATES, rel=0.1)


def test_it_learns_from_a_window_once_that_closes(server, feed):
    feed.configure(attribution_window=60)
    batch = feed.select_batch(list("abcd") * 500)
    feed.update_batch(batch.ids[:40], [1] * 40)
    server.advance(30)
    assert min(means(feed, "new").values()) > 0.3
    server.advance(40)
    assert max(means(feed, "new").values()) < 0.05


def test_it_forgets_along_with_the_evidence(server, feed):
    feed.configure(half_life=60)
    teach(feed)
    server.advance(0)
    server.advance(6000)
    assert max(cell.alpha + cell.beta for cell in feed.posteriors("new")) < 3


def test_a_restart_finds_the_same_prior(server, feed):
    teach(feed)
    server.advance(0)
    before = means(feed, "new")
    server.restart()
    assert means(feed, "new") == pytest.approx(before)


def test_thin_segments_lose_far_less_under_batched_traffic(server, client):
    class Settled(ServedPolicy):
        def choose(self, contexts, now):
            server.advance(0)
            return super().choose(contexts, now)

    world = World.of_ranked_segments(LogitRates(0.04, cell_spread=0.15), arms=20, segments=100)
    world = replace(world, decisions=40_000, batch=1000)
    uniform, learned = (
        play(Settled(client, name, world, prior), Runs(world, 1, seed=1)).regret
        for name, prior in {"uniform": Prior(1, 1), "learned": Prior.learned()}.items()
    )
    assert learned < 0.4 * uniform
