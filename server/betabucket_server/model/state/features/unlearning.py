"""Under `Features`, takes back outcomes that the estimator has learned.

It keeps no record of what each one taught, and to learn one with its sign turned diverges. So a
reward r is replaced by the rate p that is now expected of its context, as the EM algorithm treats
missing data. That is a raise of p − r, weighed by the arm's trials before over those that are left.

Bots that came in a burst were put down to the base rate, and left little to undo. So the estimate
for these contexts is moved only towards the rate that the arm's exact counts now give.
An arm that has lost most of its trials is past correcting, and must be learned afresh.
"""

import numpy as np

from betabucket_server.model.arrays.types import Floats, Ints, Records
from betabucket_server.model.priors.features.codes import Layout
from betabucket_server.model.priors.features.estimator import Estimator
from betabucket_server.model.state.counts.discounts import Discounts
from betabucket_server.model.state.features.waiting import Lessons

_ROWS_PER_STEP = 32
_MOST_WEIGHT = 4.0
_MOST_LOST = 3  # for each trial that is left
_DECIMALS = 6  # of p, whose last bits depend on the processor


def unlearn(
    estimator: Estimator,
    layout: Layout,
    lessons: Lessons,
    ages: Floats,
    arms: Records,
    discounts: Discounts,
) -> Ints:
    """Return the arms that are past correcting.

    The lessons are negative, and the table of `arms` no longer counts them.
    """
    evidence = arms["trials"] - discounts.of_arms(np.arange(len(arms)))
    overall = (arms["successes"].sum() + 0.5) / (evidence.sum() + 1)
    numbers, lost = np.unique(lessons.arms, return_counts=True)
    is_swamped = lost > _MOST_LOST * arms["trials"][numbers] + _ROWS_PER_STEP
    for arm in numbers[~is_swamped].tolist():
        own, left = np.flatnonzero(lessons.arms == arm), arms["trials"][arm]
        exact = (arms["successes"][arm] + overall) / (evidence[arm] + 1)
        steps = -(-len(own) // _ROWS_PER_STEP)
        for step in range(steps):
            rows = own[step::steps]
            some, still_counted = lessons.only(rows), left + len(own) * (1 - step / steps)
            alphas, betas = estimator.shapes(layout, some.codes, some.arms[:1], ages.max())
            rates = (alphas / (alphas + betas))[:, 0].round(_DECIMALS)
            weighed = some.weights - (1 - some.weights) * some.successes  # 1, outside lists
            weight = min((left + len(own)) / still_counted, _MOST_WEIGHT)
            raises = weight * (weighed * rates + some.successes)
            if raises.sum() * (exact - rates.mean()) > 0:
                estimator.learn(layout, some.codes, some.arms, 0 * raises, raises, ages[rows])
    return numbers.compress(is_swamped)
