import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit

from betabucket_server.model.priors.effects import doubt_of
from betabucket_server.model.priors.empirical_bayes import fit
from betabucket_server.model.priors.fitted import Observations
from betabucket_server.model.priors.hierarchy import estimate
from betabucket_server.model.priors.variance import beta_score, gamma_score


def observations(trials, successes):
    """From tables of [buckets, arms]. A cell with NaN trials was never observed."""
    trials, successes = np.array(trials, float), np.array(successes, float)
    buckets, arms = np.nonzero(~np.isnan(trials))
    starts = np.searchsorted(buckets, np.arange(len(trials) + 1))
    cells = trials[buckets, arms], successes[buckets, arms]
    return Observations(starts, arms.astype(np.int32), *cells, trials.shape[1])


def priors(trials, successes):
    """The α and β of every cell, by the formula in `FittedPrior`."""
    fitted, _ = fit(observations(trials, successes))
    a0, a1, b0, b1 = fitted.arm_terms.T
    lifts, widening = fitted.bucket_lifts[:, None], 1 + a0 * fitted.bucket_variances[:, None]
    alphas, betas = (a0 + a1 * lifts) / widening, (b0 + b1 / lifts) / widening
    observed = ~np.isnan(trials)
    alphas[observed], betas[observed] = fitted.shapes[:2]
    return alphas, betas


def table(rate=0.04, cell_spread=0.0, trials=2000, buckets=60, arms=15):
    random = np.random.default_rng(1)
    effects = random.normal(0, 0.5, arms) + random.normal(0, 0.3, (buckets, 1))
    rates = expit(logit(rate) + effects + random.normal(0, cell_spread, effects.shape))
    return np.full(rates.shape, float(trials)), random.binomial(trials, rates).astype(float), rates


def test_with_no_data_the_prior_is_even_and_weak():
    a0, a1, b0, b1 = fit(observations(np.empty((0, 0)), np.empty((0, 0))))[0].newcomer
    assert 0.3 < (a0 + a1) / (a0 + a1 + b0 + b1) <= 0.5
    assert a0 + a1 + b0 + b1 < 3


counts = st.sampled_from([np.nan, 0, 1e-300, 0.3, 1, 7, 1e3, 1e6, 1e12])
shares = st.sampled_from([0, 1e-9, 0.001, 0.5, 0.9, 1])


@settings(deadline=None, derandomize=True, max_examples=300)
@given(st.lists(st.tuples(counts, shares), min_size=1, max_size=24), st.integers(1, 4))
def test_any_counts_give_usable_shapes(cells, arms):
    trials, rates = np.array(cells * arms).T.reshape(2, -1, arms)
    shapes = np.array(priors(trials, trials * rates))
    assert np.isfinite(shapes).all()
    assert shapes.min() >= 0.01


@pytest.mark.parametrize(("rate", "trials"), [(0.001, 50_000), (0.04, 2000), (0.9, 1000)])
def test_an_unseen_cell_is_predicted_from_its_arm_and_its_bucket(rate, trials):
    trials, successes, rates = table(rate, trials=trials)
    unseen = np.arange(15), np.arange(15)
    trials[unseen] = np.nan
    alphas, betas = priors(trials, successes)
    assert np.log(alphas / betas)[unseen] == pytest.approx(logit(rates[unseen]), abs=0.2)


@pytest.mark.parametrize("spread", [0, 0.2, 0.5])
def test_the_variance_between_cells_is_recovered(spread):
    trials, successes, _ = table(cell_spread=spread)
    model = estimate(*observations(trials, successes))
    assert model.cell_variance == pytest.approx(spread**2, rel=0.25, abs=0.003)


def test_the_prior_weakens_as_buckets_differ():
    tables = (table(cell_spread=spread)[:2] for spread in (0, 0.3, 1))
    alike, varied, wild = (np.median(sum(priors(*each))) for each in tables)
    assert alike > 5 * varied > 25 * wild


def test_the_variance_score_is_unbiased_when_losers_are_dropped():
    random = np.random.default_rng(2)
    rates = random.beta(4, 36, 40_000)
    early = random.binomial(20, rates)
    more = np.where(early > 2, 300, 0)
    cells = zip(early + random.binomial(more, rates), 20 + more, strict=True)
    truth = 1 / 4 + 1 / 36
    scores = [beta_score(float(wins), float(shown), 4 / 36, truth) for wins, shown in cells]
    score, precision = np.transpose(scores)
    assert score.sum() / (precision**2).sum() == pytest.approx(0, abs=0.03 * truth)


def test_the_gamma_score_is_the_limit_of_the_beta_score():
    assert beta_score(7.0, 4e6, 1e-6, 0.3) == pytest.approx(gamma_score(7.0, 4.0, 0.3), rel=1e-3)


@pytest.mark.parametrize("buckets", [1, 60])
def test_a_cells_own_evidence_barely_reaches_its_prior(buckets):
    trials, successes, _ = table(cell_spread=0.4, buckets=buckets)
    alphas, betas = priors(trials, successes)
    trials[0, 0] *= 1000
    successes[0, 0] *= 1500
    later_alphas, later_betas = priors(trials, successes)
    assert later_alphas[0, 0] / later_betas[0, 0] == pytest.approx(
        alphas[0, 0] / betas[0, 0], rel=0.1
    )
    assert later_alphas[0, 0] + later_betas[0, 0] < 1.2 * (alphas[0, 0] + betas[0, 0])


def test_a_cell_overrules_buckets_that_all_agree():
    trials, successes, rates = table(trials=20_000)
    trials[0, 0], successes[0, 0] = 500, 500 * 5 * rates[0, 0]
    alphas, betas = priors(trials, successes)
    mean = (alphas + successes) / (alphas + betas + trials)
    assert mean[0, 0] > 4 * rates[0, 0]


def test_a_bucket_that_rejects_the_favourite_is_free_to_try_the_rest():
    trials, successes, rates = table()
    favourite = rates[0].argmax()
    trials[:2] = np.nan
    trials[:2, favourite] = 3000
    successes[:2, favourite] = 3000 * rates[:2, favourite] * [1, 0.1]
    alphas, _ = priors(trials, successes)
    others = np.arange(15) != favourite
    assert alphas[1, others].max() < 10 < 50 < alphas[0, others].min()


def test_a_crowd_of_like_arms_does_not_rule_out_that_a_new_one_beats_the_leader():
    rates = np.tile([0.02] * 60 + [0.04, np.nan], (10, 1))
    trials = np.where(rates > 0.03, 1e5, 2000 * rates / rates)
    alphas, betas = priors(trials, trials * rates)
    assert 0.002 < stats.beta.sf(0.04, alphas[0, -1], betas[0, -1]) < 0.05


def test_with_much_at_stake_an_arm_that_began_badly_gets_the_full_benefit_of_the_doubt():
    trials, successes, _ = table(trials=2000, buckets=3000)
    trials[:, 0], successes[:, 0] = 0.1, 0.002
    alphas, betas = priors(trials, successes)
    spread = (1 / alphas[:, 0] + 1 / betas[:, 0]).min()  # in a bucket that is not itself suspected
    model = estimate(*observations(trials, successes))
    assert 1 <= spread / doubt_of(model.arms, 0) < 1.25  # The rest is the variance of cells.


def test_a_new_arm_starts_near_the_others_with_room_to_be_the_best():
    trials, successes, rates = table(rate=0.02)
    a0, a1, b0, b1 = fit(observations(trials, successes))[0].newcomer
    draws = np.random.default_rng(3).beta(a0 + a1, b0 + b1, 10_000)
    assert draws.mean() == pytest.approx(rates.mean(), rel=0.15)
    assert 0.01 < (draws > rates.mean(axis=0).max()).mean() < 0.2
