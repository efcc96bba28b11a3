"""Under `Features`, takes back outcomes that the estimator has learned.

It keeps no record of what each one taught, so the arms' counts, which are exact, are the guide.

1. A burst of bots was put down to the base rate. That move is undone as far as the counts ask.
2. In their own contexts, their residuals r − p are taken out of the effects. If the arm has n other
   trials there, its rate p moves by at least Σ(r − p) / n. But it stops at the arm's exact rate,
   since a burst may have left little to undo.
3. What they taught spilled into other contexts too. If they were a sizable share of all trials,
   real traffic has had time to correct that, so the contexts that they avoided are held still.
"""

import numpy as np
from scipy.special import expit, logit

from betabucket_server.model.arrays.types import Codes, Floats
from betabucket_server.model.pausing import give_way
from betabucket_server.model.priors.features.codes import Layout
from betabucket_server.model.priors.features.correcting import Corrector
from betabucket_server.model.priors.features.estimator import Estimator
from betabucket_server.model.state.features.waiting import Lessons

_MOST_TIMES = 16.0  # the largest multiple of the residuals that is taken out
_SETTLED_SHARE = 0.03  # of all trials
_BUSIEST = 64  # arms by which the base rate is judged


def unlearn(
    estimator: Estimator,
    layout: Layout,
    lessons: Lessons,
    fading: Floats,
    left: Floats,
) -> None:
    """The lessons are negative, and each has decayed to its `fading`.

    `left` is the arms' trials and successes without them, with decay, as [2, arms].
    """
    trials, successes = left
    overall = (successes.sum() + 0.5) / (trials.sum() + 1)
    exact = np.clip((successes + overall) / (trials + 1), 1e-9, 1 - 1e-9)
    lost = fading * (lessons.weights - (1 - lessons.weights) * lessons.successes)
    rewards, corrector = -fading * lessons.successes, Corrector(estimator, layout)

    surprise = (rewards - lost * exact[lessons.arms]).sum()
    corrector.excuse(float(surprise))
    if surprise**2 > 16 * (lost.sum() * overall * (1 - overall) + 1):  # 4 standard errors
        busiest = np.argsort(-trials, kind="stable")[:_BUSIEST]
        rates = expit(corrector.log_odds(corrector.typical, busiest)).mean(axis=0)
        excess = np.average(logit(rates) - logit(exact[busiest]), weights=trials[busiest] + 1e-9)
        if excess * surprise > 0:
            corrector.take_from_level(float(excess))

    lost_share = lost.sum() / (lost.sum() + trials.sum() + 1)
    for arm in np.unique(lessons.arms).tolist():
        give_way()
        own = lessons.arms == arm
        codes = lessons.codes[own]
        neighbours, alike = corrector.unlike(codes)
        # The estimator's idea of the traffic still has the lost trials in it.
        real_share = max((alike - lost_share) / (1 - lost_share), alike / 4)
        real = real_share * trials[arm]
        if lost_share < _SETTLED_SHARE:
            neighbours = neighbours[:0]
        _correct_arm(corrector, arm, codes, lost[own], rewards[own], neighbours, exact[arm], real)


def _correct_arm(
    corrector: Corrector,
    arm: int,
    codes: Codes,
    trials: Floats,
    rewards: Floats,
    neighbours: Codes,
    exact: float,
    real: float,
) -> None:
    """The arm keeps about `real` trials in contexts like these, and has the rate `exact` in all."""
    column = np.array([arm])
    held, before = (corrector.log_odds(each, column)[:, 0] for each in (neighbours, codes))
    rate, residuals = expit(before).mean(), rewards - trials * expit(before)
    if residuals.sum() * (rate - exact) <= 0:
        return

    def take_out(share: float) -> None:
        corrector.pull(codes, arm, -share * residuals)
        if len(neighbours):
            strayed = corrector.log_odds(neighbours, column)[:, 0] - held
            corrector.shift(arm, -float(strayed.mean()))

    take_out(1.0)
    moved = (corrector.log_odds(codes, column)[:, 0] - before).mean()
    without = np.clip(rate - residuals.sum() / (real + 1), min(rate, exact), max(rate, exact))
    if moved * (exact - rate) > 0:
        least, most = (logit([without, exact]) - logit(rate)) / moved
        take_out(min(np.clip(least, 1, _MOST_TIMES), most) - 1)
