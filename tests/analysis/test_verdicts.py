import numpy as np
import pytest

from betabucket import Prior

ANNOUNCEMENTS = {"winners", "overall_winner", "segments_differ"}


def announced(analysis):
    return ANNOUNCEMENTS & {finding.code for finding in analysis.findings}


def with_counts(client, trials, successes, **options):
    """A bandit with a segment for each row and an arm for each column."""
    trials, successes = np.broadcast_arrays(trials, successes)
    rows, columns = trials.shape
    arms = [f"arm{column}" for column in range(columns)]
    bandit = client.create_bandit("counts", arms, **options)
    segments = np.repeat([f"s{row}" for row in range(rows)], columns).tolist()
    bandit.record(segments, arms * rows, trials.ravel(), successes.ravel())
    return bandit


def thompson(client, rates, rounds, each_round):
    """Real adaptive sampling, with `rates` by segment and arm."""
    random = np.random.default_rng(0)
    bandit = client.create_bandit("played", [str(arm) for arm in range(rates.shape[1])])
    rows = np.repeat(np.arange(len(rates)), each_round)
    segments = rows.astype(str).tolist()
    for _ in range(rounds):
        batch = bandit.select_batch(segments)
        rewards = random.random(len(rows)) < rates[rows, np.array(batch.arms, int)]
        bandit.update_batch(batch.ids, rewards.astype(float))
    return bandit


@pytest.mark.parametrize(("segments", "arms"), [(2000, 2), (500, 5), (20, 200)])
def test_equal_arms_have_no_winner_among_many_segments(client, segments, arms):
    random = np.random.default_rng(arms)
    rates, trials = (
        random.uniform(0.01, 0.3, (segments, 1)),
        random.integers(5, 3000, (segments, arms)),
    )
    analysis = with_counts(client, trials, random.binomial(trials, rates)).analysis()
    assert analysis.summary.learning > segments * 0.9
    assert not announced(analysis)


@pytest.mark.parametrize("arms", [2, 3, 8])
def test_equal_arms_have_no_winner_under_thompson_sampling(client, arms):
    analysis = thompson(client, np.full((200, arms), 0.3), rounds=40, each_round=25).analysis()
    assert not announced(analysis)
    if arms == 2:  # A plain threshold would have announced these.
        assert sum(each.probability_best > 0.95 for each in analysis.buckets) > 10


def test_real_winners_are_found_under_thompson_sampling(client):
    rates = 0.1 + 0.15 * np.eye(4)[[0, 0, 0, 1]]
    analysis = thompson(client, rates, rounds=60, each_round=200).analysis()
    verdicts = {each.bucket: (each.status, each.leader, each.differs) for each in analysis.buckets}
    assert verdicts == {
        **dict.fromkeys("012", ("settled", "0", False)),
        "3": ("settled", "1", True),
    }
    assert announced(analysis) == {"winners", "segments_differ"}


def test_two_arms_tied_at_the_top_have_no_winner(client):
    successes = np.random.default_rng(0).binomial(2000, [0.2, 0.2, 0.05], (1000, 3))
    assert with_counts(client, 2000, successes).analysis().summary.settled == 0


def test_an_arm_that_only_the_prior_favours_is_no_winner(client):
    analysis = with_counts(client, [[100_000, 2]], [[300, 0]]).analysis()
    assert analysis.buckets[0].probability_best > 0.99
    assert not announced(analysis)


def test_an_arm_that_a_gloomy_prior_let_run_alone_is_no_winner(client):
    analysis = with_counts(client, [[10_000, 3]], [[3000, 1]], prior=Prior(1, 1000)).analysis()
    assert analysis.buckets[0].probability_best > 0.99
    assert not announced(analysis)


def test_the_overall_leader_is_not_just_the_arm_shown_where_rewards_are_easy(client):
    trials = np.array([[90_000, 10_000], [10_000, 90_000]])
    bandit = with_counts(client, trials, np.round(trials * [[0.3, 0.33], [0.02, 0.04]]))
    summary = bandit.analysis().summary
    assert (summary.overall_leader, summary.overall_settled, summary.differing) == ("arm1", True, 0)


def test_evidence_that_has_decayed_settles_nothing(server, client):
    bandit = with_counts(client, 1000, [[300, 100]], half_life=60)
    assert bandit.analysis().buckets[0].status == "settled"
    server.advance(3600)
    assert bandit.analysis().buckets[0].status == "starved"


def test_an_arm_never_shown_to_a_busy_segment_is_left_out(client):
    bandit = with_counts(client, [[1000, 1000, 0], [0, 0, 5]], [[300, 100, 0], [0, 0, 1]])
    analysis = bandit.analysis("s0")
    assert analysis.buckets[0].status == "settled"
    assert np.isnan(analysis.cells[2].probability_best)
    assert not np.isnan(bandit.analysis("s1").cells.columns["probability_best"]).any()


def test_an_arm_that_left_the_pool_keeps_its_counts_and_cannot_lead(client):
    bandit = with_counts(client, 1000, [[500, 300, 100]])
    bandit.retire_arms(["arm0"])
    analysis = bandit.analysis()
    assert analysis.buckets[0].leader == analysis.summary.overall_leader == "arm1"
    assert (analysis.cells[2].arm, analysis.cells[2].successes) == ("arm0", 500)


@pytest.mark.parametrize(
    ("trials", "successes"),
    [
        ([[100_000, 1]], [[5000, 1]]),
        ([[100_000, 1]], [[95_000, 0]]),
        ([[100_000, 30]] * 3, [[200, 1], [200, 1], [200, 0]]),
    ],
)
def test_an_outcome_or_two_make_no_overall_winner(client, trials, successes):
    analysis = with_counts(client, trials, successes).analysis()
    assert not analysis.summary.overall_settled
    assert not announced(analysis)


@pytest.mark.parametrize("trials", [0, 1])
def test_a_new_arm_leaves_the_verdict_standing_until_it_has_been_tried(client, trials):
    bandit = with_counts(client, 1000, [[300, 100]])
    bandit.add_arms(["new"])
    bandit.record(["s0"], ["new"], trials, trials)
    analysis = bandit.analysis("s0")
    assert (analysis.buckets[0].status, analysis.buckets[0].leader) == ("settled", "arm0")
    assert (analysis.summary.overall_leader, analysis.summary.overall_settled) == ("arm0", True)
    assert "Not yet judged, for want of trials: “new”" in analysis.findings[0].detail
    assert np.isnan(analysis.cells[2].probability_best)

    bandit.record(["s0"], ["new"], 30, 9)
    assert bandit.analysis().buckets[0].status == "learning"


def test_equal_arms_are_tied_once_a_loss_of_2_percent_is_ruled_out(client):
    trials = np.array([[2000] * 3, [2_000_000] * 3, [2_000_000] * 3])
    analysis = with_counts(client, trials, trials * [[0.04, 0.04, 0.02]] + [0, 1, 0]).analysis()
    verdicts = {each.bucket: (each.status, each.tied_arms) for each in analysis.buckets}
    assert verdicts == {"s0": ("learning", [])} | dict.fromkeys(
        ("s1", "s2"), ("tied", ["arm1", "arm0"])
    )
    assert (analysis.summary.tied, analysis.summary.learning) == (2, 1)


def test_a_tie_is_the_answer_and_names_its_arms(client):
    answer = with_counts(client, 1_000_000, [[40_000, 40_100]]).analysis().findings[0]
    assert (answer.code, answer.title) == ("tied", "“arm1” and “arm0” are tied")


def test_a_wide_lead_that_is_not_yet_proven_is_no_tie(client):
    bucket = with_counts(client, [[50_000, 2000]], [[2500, 80]]).analysis().buckets[0]
    assert (bucket.status, bucket.probability_best > 0.95) == ("learning", True)


@pytest.mark.parametrize("way", ["record", "update", "raise", "window"])
def test_fractional_rewards_are_judged_by_how_much_they_vary(server, client, way):
    window = 60 if way == "window" else None
    bandit = client.create_bandit("scores", ["a", "b"], attribution_window=window)
    random = np.random.default_rng(0)
    for arm, mean in ("a", 0.30), ("b", 0.31):  # seven standard errors apart
        rewards = random.normal(mean, 0.05, 2500)
        if way == "record":
            bandit.record(["s"] * 2500, [arm] * 2500, 1, rewards)
            continue
        ids = bandit.select_batch(["s"] * 2500, candidates=[arm]).ids
        for share in (0.5, 1) if way == "raise" else (1,):
            bandit.update_batch(ids, share * rewards)
    server.advance(120)
    analysis = bandit.analysis()
    assert (analysis.buckets[0].status, analysis.buckets[0].leader) == ("settled", "b")
    assert analysis.cells[0].high - analysis.cells[0].low == pytest.approx(3.92 * 0.001, rel=0.1)


def test_an_arm_that_is_seldom_shown_is_not_lent_the_results_of_the_best(client):
    """Each good arm wins half the segments. The poor one is soon dropped everywhere."""
    trials = np.tile([[5000, 400, 25], [400, 5000, 25]], (20, 1))
    rates = np.tile([[0.06, 0.04, 0.02], [0.04, 0.06, 0.02]], (20, 1))
    analysis = with_counts(client, trials, trials * rates).analysis()
    adjusted = {each.arm: each.adjusted_rate for each in analysis.arms}
    assert adjusted == pytest.approx({"arm0": 0.05, "arm1": 0.05, "arm2": 0.02}, abs=0.003)


def test_thin_segments_together_can_have_an_overall_winner(client):
    successes = np.random.default_rng(0).binomial(4, [0.08, 0.04, 0.04], (1000, 3))
    answer = with_counts(client, 4, successes).analysis().findings[0]
    assert (answer.code, answer.title[:6]) == ("overall_winner", "“arm0”")


def test_an_arm_that_wins_everywhere_does_not_differ_from_a_thin_lucky_one(client):
    trials, successes = [[50_000, 5000, 3]] * 2, [[5000, 100, 1]] * 2
    analysis = with_counts(client, trials, successes, prior=Prior(2, 98)).analysis()
    assert (analysis.summary.overall_leader, analysis.summary.differing) == ("arm0", 0)
    assert analysis.findings[0].title == "“arm0” wins in both segments"


@pytest.mark.parametrize(
    ("retired", "title"),
    [(["arm0"], "“arm1” is the only arm in the pool"), (["arm0", "arm1"], "No arm is in the pool")],
)
def test_a_pool_with_nothing_to_compare_is_not_told_to_keep_running(client, retired, title):
    bandit = with_counts(client, 1000, [[500, 300]])
    bandit.retire_arms(retired)
    answer = bandit.analysis().findings[0]
    assert (answer.code, answer.title) == ("no_contest", title)


def test_a_lone_likely_leader_is_spoken_of_in_the_singular(client):
    bandit = with_counts(client, 1000, [[300, 100], [130, 100]])
    assert "still learning. There the leader is over 95%" in bandit.analysis().findings[0].detail


def test_an_arm_with_no_rival_in_its_segment_is_not_called_likely(client):
    bandit = with_counts(client, [[1000, 1000], [1000, 0]], [[300, 100], [300, 0]])
    assert "95% likely" not in bandit.analysis().findings[0].detail
