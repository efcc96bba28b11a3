"""Breaks totals of many trials into rounds, to be learned a little of each at a time.

A total that was taken whole would be put down to whichever effects were then most in doubt.
"""

from collections.abc import Iterator

import numpy as np

from betabucket_server.model.priors.features.learning import Outcomes

MOST_ROUNDS = 12


def in_rounds(outcomes: Outcomes) -> Iterator[tuple[Outcomes, bool]]:
    """Yield the single trials in order. Then deal the totals out, in shuffled and growing shares.

    The flag says whether the rows are single trials.
    """
    totals = outcomes.trials > 1
    if not totals.any():
        yield outcomes, True
        return
    yield Outcomes._make(column[~totals] for column in outcomes), True
    rows, dealt = np.flatnonzero(totals), 0.0
    bits = np.random.PCG64(len(rows))
    rounds = min(int(outcomes.trials.max()).bit_length(), MOST_ROUNDS)
    for left in range(rounds - 1, -1, -1):
        share, dealt = 2.0**-left - dealt, 2.0**-left
        order = rows[np.argsort(bits.random_raw(len(rows)), kind="stable")]
        whole = Outcomes._make(column[order] for column in outcomes)
        yield whole._replace(trials=share * whole.trials, successes=share * whole.successes), False
