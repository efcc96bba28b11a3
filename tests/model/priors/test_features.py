"""What must hold of the estimator exactly, whatever it has learned."""

import numpy as np
import pytest
from scipy.special import expit

from betabucket_server.model.priors.features import eviction, insight, traffic
from betabucket_server.model.priors.features.codes import Layout, number_codes, number_values
from betabucket_server.model.priors.features.estimator import Estimator

LAYOUT = Layout((0, 1, 4), (False, False, True))
ARMS = np.arange(3)


def history(rows, seed=0):
    """The arm that matches the first feature does well, and the number lifts every arm."""
    random = np.random.default_rng(seed)
    taste, number = random.integers(3, size=rows), random.normal(size=rows)
    arms = random.integers(3, size=rows)
    codes = np.column_stack([taste + 1, random.integers(1, 9, rows), number_codes(number)])
    rewards = random.random(rows) < expit(-2 + 2 * (arms == taste) + number / 2)
    return codes.astype(np.uint32), arms, np.ones(rows), rewards * 1.0, np.zeros(rows)


def trained(rows=6000):
    estimator = Estimator()
    estimator.learn(LAYOUT, *history(rows))
    return estimator


def rates(estimator, codes, layout=LAYOUT, arms=ARMS, age=0.0):
    alphas, betas = estimator.shapes(layout, np.array(codes), arms, age)
    return alphas / (alphas + betas)


def assert_same(one, other):
    saved, other_saved = one.save(), other.save()
    assert saved.keys() == other_saved.keys()
    for name in saved:
        np.testing.assert_array_equal(saved[name], other_saved[name], name)


def test_numbers_keep_six_digits_in_thirty_bits():
    numbers = np.array([0.0, -0.0, 31.5, -1e-20, 1.7e9, -3e38, np.nan])
    codes = number_codes(numbers)
    assert codes.max() < 2**30
    assert (codes == 0).tolist() == np.isnan(numbers).tolist()
    assert codes[0] == codes[1]
    np.testing.assert_allclose(number_values(codes), numbers, rtol=1e-6)


def test_one_by_one_equals_a_batch():
    *columns, _ = history(1500)
    columns[2][::7] = 0  # raises
    ages = np.linspace(0, 3, 1500) + np.random.default_rng(1).random(1500)
    whole, stepped = Estimator(), Estimator()
    whole.learn(LAYOUT, *columns, ages)
    for row in range(1500):
        stepped.learn(LAYOUT, *(column[row : row + 1] for column in (*columns, ages)))
    assert_same(whole, stepped)


def test_saving_loading_and_reading_change_nothing():
    steady, restarted = Estimator(), Estimator()
    for part in range(4):
        for estimator in (steady, restarted):
            estimator.describe_arms(ARMS[:2], np.array([[7, 0], [8 + part, 7]], np.uint32))
            estimator.learn(LAYOUT, *history(1500, part))
            estimator.forget_arms(ARMS[1:2])
            estimator.drop_features([1] if part == 2 else [])
        rates(restarted, history(10)[0], age=5.0)
        insight.importances(restarted, ARMS, 0.0)
        restarted = Estimator(restarted.save())
    assert_same(steady, restarted)


def test_an_arm_has_the_same_beta_in_any_list():
    estimator, codes = trained(), history(5)[0]
    every = estimator.shapes(LAYOUT, codes, np.arange(40), 0.0)
    listed = np.array([33, 2, 17, 0])
    for some, whole in zip(estimator.shapes(LAYOUT, codes, listed, 0.0), every, strict=True):
        np.testing.assert_array_equal(some, whole[:, listed])


def test_evidence_halves_with_each_half_life_and_the_prior_stays():
    estimator, empty = Estimator(), Layout((), ())
    nothing = np.empty((1, 0), np.uint32)
    estimator.learn(empty, nothing, [0], [1e5], [1e4], [0.0])
    now, later, far = (sum(estimator.shapes(empty, nothing, [0], age)) for age in (0, 1, 2000))
    assert later / now == pytest.approx(0.5, rel=0.01)
    assert far == pytest.approx(sum(estimator.shapes(empty, nothing, [1], 2000)))


def test_late_evidence_counts_for_less():
    estimator, empty = Estimator(), Layout((), ())
    nothing = np.empty((2, 0), np.uint32)
    estimator.learn(empty, nothing, [0, 1], [1e5, 1e5], [1e4, 1e4], [3.0, 1.0])
    fresh, late = insight.rates(estimator, {}, ARMS[:2], 3.0).own_variances
    assert fresh / late == pytest.approx(0.25, rel=0.2)


def test_it_learns_afresh_after_a_gap_of_many_half_lives():
    estimator = trained()
    codes, arms, trials, successes, ages = history(6000, 1)
    estimator.learn(LAYOUT, codes, (arms + 1) % 3, trials, successes, ages + 5000)
    assert rates(estimator, [[1, 1, 0], [2, 1, 0]], age=5000.0).argmax(axis=1).tolist() == [1, 2]


@pytest.mark.parametrize("trials", [1e4, 1e12])
def test_sorted_totals_end_on_their_own_rates(trials):
    cells = np.array(list(np.ndindex(3, 3, 4)))
    true = np.random.default_rng(0).uniform(0.02, 0.3, len(cells))
    estimator, layout = Estimator(), Layout((0, 1), (False, False))
    counts = np.full(len(cells), trials)
    estimator.learn(layout, cells[:, 1:] + 1, cells[:, 0], counts, counts * true, 0 * counts)
    contexts = ({0: codes[:1], 1: codes[1:]} for codes in cells[:12, 1:] + 1)
    found = [insight.rates(estimator, given, ARMS, 0.0).means for given in contexts]
    np.testing.assert_allclose(np.ravel(found, order="F"), true, rtol=0.15)


def test_shapes_stay_in_range_on_extreme_rows():
    estimator, random = trained(500), np.random.default_rng(0)
    rows = np.array([(1e12, 0), (1e12, 1e12), (-1, 0), (0, 1), (1, 0.3), (0, 0), (2, 1)])
    for seed in range(8):
        codes, arms, _, _, ages = history(100, seed)
        codes[:, 2] = number_codes(random.choice([0, 1e-40, 3e38, -3e38, np.nan], 100))
        estimator.learn(LAYOUT, codes, arms, *rows[random.integers(7, size=100)].T, ages + seed)
        shapes = np.array(estimator.shapes(LAYOUT, codes, ARMS, float(seed)))
        assert ((shapes >= 0.01) & (shapes <= 1e12)).all()


def test_features_come_and_go_with_nothing_reset():
    estimator = trained()
    estimator.drop_features([1])
    estimator.learn(LAYOUT, *history(10, 1))  # old ids
    assert traffic.common_values(estimator, 1) == []
    changed = Layout((4, 9, 0), (True, False, False))
    estimator.learn(changed, [[0, 5, 1]], [0], [1.0], [0.0], [0.0])
    assert rates(estimator, [[0, 5, 2], [0, 6, 3]], changed).argmax(axis=1).tolist() == [1, 2]


def test_a_forgotten_arm_is_like_a_new_one():
    estimator = trained()
    estimator.forget_arms(np.array([1]))
    for shapes in estimator.shapes(LAYOUT, history(5)[0], np.array([1, 50]), 0.0):
        np.testing.assert_allclose(shapes[:, 0], shapes[:, 1], rtol=1e-12)


def test_an_arm_that_is_passed_over_comes_to_lead_and_its_own_trials_put_it_back():
    estimator, empty, nothing = Estimator(), Layout((), ()), np.empty((1, 0), np.uint32)

    def leader_after(arm, trials, rate):
        estimator.learn(empty, nothing, [arm], [trials], [trials * rate], [0.0])
        return rates(estimator, nothing, empty, ARMS[:2]).argmax()

    leader_after(1, 2000, 0.05)
    assert leader_after(0, 2000, 0.1) == 0
    assert leader_after(0, 1e7, 0.1) == 1
    assert leader_after(1, 2e4, 0.05) == 0


def test_fractional_rewards_count_by_their_spread_and_coin_flips_as_they_are():
    def variance(rewards):
        estimator, empty, zeros = Estimator(), Layout((), ()), np.zeros(len(rewards))
        estimator.learn(empty, np.empty((len(rewards), 0)), zeros, zeros + 1, rewards, zeros)
        return insight.rates(estimator, {}, ARMS[:1], 0.0).variances[0] * (0.3 * 0.7) ** 2

    uniform = np.random.default_rng(0).random(5000)
    for rewards in (1.0 * (uniform < 0.3), 0.1 + 0.4 * uniform):
        assert variance(rewards) == pytest.approx(rewards.var() / 5000, rel=0.25)


def test_a_newcomer_that_has_all_the_traffic_says_little_of_the_base_rate():
    estimator, empty, random = Estimator(), Layout((), ()), np.random.default_rng(0)
    zeros, found = np.zeros(30_000), []
    for arm, rate in enumerate((0.02, 0.04)):
        rewards = random.random(30_000) < rate
        estimator.learn(empty, np.empty((30_000, 0)), zeros + arm, zeros + 1, rewards, zeros)
        found.append(insight.rates(estimator, {}, ARMS[:2], 0.0))
    before, after = found
    assert after.means[1] == pytest.approx(0.04, rel=0.1)
    assert after.own_variances[0] > 20 * before.own_variances[0]


def test_a_flood_of_values_stays_bounded_and_leaves_room_for_a_later_favourite(monkeypatch):
    monkeypatch.setattr(eviction, "TERM_ROWS", 500)
    estimator = Estimator()
    codes, *outcomes = history(60_000)
    codes[:, 1] = 100 + np.arange(60_000) // 4
    codes[50_000::10, 1] = 7
    estimator.learn(LAYOUT, codes, *outcomes)
    assert estimator.effects.terms["rows"][2] < 1100
    assert [value.codes.tolist() for value in traffic.common_values(estimator, 1)] == [[7]]
    assert traffic.is_common(estimator, 1, np.array([7, 101])).tolist() == [True, False]


def test_a_full_pool_evicts_and_goes_on(monkeypatch):
    estimator, (codes, arms, *outcomes) = Estimator(), history(20_000)
    monkeypatch.setattr(eviction, "MOST_BLOCKS", 2048)
    codes[:, 1] = 100 + np.arange(20_000) // 4
    estimator.learn(LAYOUT, codes, arms, *outcomes)
    assert len(estimator.save()["cells"]) <= 2048
    assert rates(estimator, [[1, 1, 0], [2, 1, 0]]).argmax(axis=1).tolist() == [0, 1]


def test_a_number_is_described_by_its_quarters():
    quarters = traffic.common_values(trained(), 4)
    lowest = [number_values(value.codes)[0] for value in quarters]
    np.testing.assert_allclose(lowest[1:], [-0.67, 0, 0.67], atol=0.2)
    assert sum(value.trials for value in quarters) == pytest.approx(6000, rel=0.01)


def test_only_the_feature_that_changes_the_best_arm_matters():
    found = insight.importances(trained(), ARMS, 0.0)
    assert [(each.slot, each.matters) for each in found] == [(0, True), (1, False), (4, False)]
    assert found[0].importance == pytest.approx(0.5, abs=0.06)


def test_a_partial_context_is_averaged_over_the_company_that_it_keeps():
    codes, arms, trials, successes, ages = history(20_000)
    usually = np.random.default_rng(1).random(20_000) < 0.8
    codes[usually, 1] = codes[usually, 0]
    estimator = Estimator()
    estimator.learn(LAYOUT, codes, arms, trials, successes, ages)
    found = insight.rates(estimator, {1: np.array([2], np.uint32)}, ARMS, 0.0)
    seen = [successes[(codes[:, 1] == 2) & (arms == arm)].mean() for arm in ARMS]
    np.testing.assert_allclose(found.means, seen, atol=0.03)
