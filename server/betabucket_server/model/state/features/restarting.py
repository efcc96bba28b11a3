"""Under `Features`, decides which arms must be learned afresh once outcomes are taken back.

The estimator cannot give back what it has learned from totals. A little of that does no harm, so it
is only added up. Once it matters, the arm's effects are erased, and it is taught its exact counts.
"""

import numpy as np

from betabucket_server.model.arrays.types import Floats, Ints, Records

_MOST_SHARE = 0.1  # of the trials that are left
_MOST_LOST, _FEW = 3, 32  # retracted trials: for each that is left, and besides


def swamped_arms(retracted: Ints, arms: Records) -> Ints:
    """Of the arms of `retracted` trials, those that have lost too many to be corrected."""
    numbers, lost = np.unique(retracted, return_counts=True)
    return numbers.compress(lost > _MOST_LOST * arms["trials"][numbers] + _FEW)


def misled_arms(undone: dict[int, tuple[float, float]], arms: Records) -> Ints:
    """Of the arms with `undone` trials and successes, those that have many, or unlike the rest.

    Unlike means that they move the rate p of the n trials left by its standard error, √(p(1−p)/n).
    """
    numbers = np.array(sorted(undone), np.int64)
    trials, successes = np.array([undone[arm] for arm in numbers.tolist()]).T
    left: Floats = arms["trials"][numbers]
    rates = (arms["successes"][numbers] + 0.5) / (left + 1)
    unlike = (successes - trials * rates) ** 2 > left * rates * (1 - rates)
    return numbers.compress(unlike | (trials > _MOST_SHARE * left))
