import numpy as np
import pytest

from betabucket import Hashed, Prior

HOUR = 3600


def warnings(bandit):
    found = [finding for finding in bandit.analysis().findings if finding.warning]
    assert all(finding.detail and finding.advice for finding in found)
    return {finding.code for finding in found}


def serve(bandit, rate=0.3, rows=1000):
    bandit.update_batch(
        bandit.select_batch([None] * rows).ids, 1.0 * (np.arange(rows) < rate * rows)
    )


@pytest.fixture
def bandit(client):
    return client.create_bandit("feed", ["a", "b"])


def test_a_healthy_bandit_has_no_warnings(server, bandit):
    assert warnings(bandit) == set()
    for _ in range(5):
        serve(bandit)
        server.advance(600)
    assert warnings(bandit) == set()


def test_clicks_alone_are_noticed_behind_imported_history_and_cleared_by_a_repair(server, bandit):
    bandit.record([None], ["a"], [100_000], [30_000])
    bandit.update_batch(bandit.select_batch([None] * 1000).ids[:50], 1)
    assert warnings(bandit) == {"only_clicks"}
    server.advance(600)
    serve(bandit)
    assert warnings(bandit) == set()


def test_clicks_alone_are_right_with_a_window(server, client):
    bandit = client.create_bandit("feed", ["a", "b"], attribution_window=60)
    bandit.update_batch(bandit.select_batch([None] * 1000).ids[:300], 1)
    assert bandit.analysis().summary.pending == 1000
    server.advance(70)
    assert warnings(bandit) == set()


@pytest.mark.parametrize(
    ("prior", "trials", "expected"),
    [
        (Prior(1, 1), 2000, {"prior_far"}),
        (Prior(1, 1), 1_000_000, set()),
        (Prior.from_mean(0.01, strength=100_000), 20_000, set()),
        (Prior.from_mean(0.02, strength=100_000), 20_000, {"prior_far"}),
        (Prior.learned(), 2000, set()),
    ],
)
def test_a_prior_is_faulted_while_it_distorts_the_cells(client, prior, trials, expected):
    arms = list("abcdefghij")
    bandit = client.create_bandit("feed", arms, prior=prior)
    bandit.record([None] * 10, arms, [trials / 10] * 10, [trials / 1000] * 10)
    assert warnings(bandit) == expected


def test_late_and_unknown_rewards(server, client):
    bandit = client.create_bandit("feed", ["a", "b"], update_horizon=60)
    ids = bandit.select_batch([None] * 100).ids
    server.advance(120)
    serve(bandit)
    bandit.update_batch(ids, 1)
    assert warnings(bandit) == {"late_rewards"}
    bandit.update_batch(["made-up"] * 100, 1)
    assert warnings(bandit) == {"late_rewards", "unknown_rewards"}


def test_lost_updates_are_judged_by_the_last_hour_and_day(server, bandit):
    for _ in range(5):
        serve(bandit)
    server.advance(2 * HOUR)
    serve(bandit, rows=100)
    bandit.update_batch(["made-up"] * 30, 1)
    assert warnings(bandit) == {"unknown_rewards"}
    bandit.update_batch(["made-up"] * 1000, 1)
    server.restart(after=10 * HOUR)
    serve(bandit, rows=100)
    assert warnings(bandit) == {"unknown_rewards"}
    server.advance(15 * HOUR)
    serve(bandit, rows=100)
    assert warnings(bandit) == set()


def test_old_history_is_not_rewards_that_stopped(server, bandit):
    bandit.record([None] * 2, ["a", "b"], 1000, 300, occurred_at=server.clock.time - 90 * HOUR)
    assert warnings(bandit) == set()


def test_most_segments_starved(bandit):
    bandit.record([f"user{n}" for n in range(100)], ["a"] * 100, [2] * 100, [1] * 100)
    assert warnings(bandit) == {"starved"}


def test_rewards_that_stop_while_trials_go_on(server, bandit):
    serve(bandit)
    server.advance(300)
    serve(bandit, rate=0)
    assert warnings(bandit) == {"rewards_stopped"}


def test_a_silence_is_a_fault_only_when_longer_than_the_usual_lull(server, bandit):
    for _ in range(3):
        serve(bandit)
        server.advance(10 * HOUR)
    assert warnings(bandit) == set()
    server.advance(30 * HOUR)
    bandit.select_batch([None] * 1000)
    assert warnings(bandit) == {"rewards_stopped"}


def test_a_first_weekend_is_no_fault_but_a_longer_silence_is(server, bandit):
    serve(bandit)
    server.advance(64 * HOUR)
    bandit.select()
    assert warnings(bandit) == set()
    server.advance(48 * HOUR)
    assert warnings(bandit) == {"rewards_stopped"}


def test_decisions_that_are_never_updated(server, bandit):
    bandit.select()
    server.advance(2 * HOUR)
    assert warnings(bandit) == {"no_rewards"}


def test_buckets_that_mix_contexts(client):
    bandit = client.create_bandit("feed", ["a"], buckets=Hashed(["user"], 4))
    bandit.select_batch({"user": list(range(100))})
    assert warnings(bandit) == {"collisions"}


def test_rewards_that_stop_after_the_first_few(server, bandit):
    serve(bandit, rows=30)
    server.advance(300)
    serve(bandit, rate=0)
    assert warnings(bandit) == {"rewards_stopped"}


def test_one_early_reward_sets_no_expectation(server, bandit):
    serve(bandit, rows=2)
    server.advance(300)
    serve(bandit, rate=0, rows=200)
    assert warnings(bandit) == set()


def test_rewards_that_stopped_before_the_history_begins(server, bandit):
    serve(bandit)
    for _ in range(2):
        server.advance(50 * 24 * HOUR)
        serve(bandit, rate=0, rows=2000)
    assert warnings(bandit) == {"rewards_stopped"}


def test_no_rewards_though_every_arm_that_was_shown_is_forgotten(bandit):
    serve(bandit, rate=0, rows=2000)
    bandit.forget_arms(["a", "b"])
    assert warnings(bandit) == {"no_rewards"}


def test_history_of_clicks_alone_is_noticed(bandit):
    bandit.record([None] * 2, ["a", "b"], [300, 200], [300, 200])
    assert warnings(bandit) == {"only_clicks"}


def test_a_prior_matters_again_once_the_evidence_has_decayed(server, client):
    bandit = client.create_bandit("feed", ["a", "b"], half_life=HOUR)
    bandit.record([None] * 2, ["a", "b"], [100_000] * 2, [1000] * 2)
    assert warnings(bandit) == set()
    server.advance(9 * HOUR)
    assert warnings(bandit) == {"prior_far"}


@pytest.mark.parametrize(("rewarded", "side"), [(True, "control"), (False, "explored")])
def test_a_window_does_not_hide_a_side_whose_rewards_are_never_sent(server, client, rewarded, side):
    bandit = client.create_bandit("feed", ["a"], exploration_ratio=0.5, attribution_window=60)
    batch = bandit.select_batch([None] * 2000)
    bandit.update_batch(np.array(batch.ids)[np.array(batch.explored) == rewarded][:300].tolist(), 1)
    server.advance(70)
    (warning,) = (each for each in bandit.analysis().findings if each.warning)
    assert (warning.code, warning.title) == ("one_sided", f"The {side} side has no rewards")


def test_windows_that_close_late_are_not_rewards_that_stopped(server, client):
    bandit = client.create_bandit("feed", ["a", "b"], attribution_window=60)
    for wait in (70, 600):
        serve(bandit)
        server.advance(wait)
    assert warnings(bandit) == set()


def test_lists_whose_pages_are_rewarded_but_whose_arms_never_are(server, client):
    bandit = client.create_bandit("feed", ["a", "b"], attribution_window=60)
    bandit.update_batch([each.page_id for each in bandit.select_top_batch([None] * 1000, 2)], 1)
    server.advance(70)
    assert warnings(bandit) == {"no_rewards"}
