"""The rows of a bandit's tables. Snapshots hold them as they are in memory."""

from enum import IntEnum

import numpy as np

from betabucket_server.model.arrays.roster import IDENTITY


class ArmState(IntEnum):
    ACTIVE = 1
    PAUSED = 2
    GRADUATED = 3
    RETIRED = 4


ARM = np.dtype(
    [
        *IDENTITY,
        ("state", "i8"),
        # Its own prior, or zeros.
        ("alpha", "f8"),
        ("beta", "f8"),
        # Times, infinite until it happens.
        ("added_at", "f8"),
        ("first_shown_at", "f8"),
        ("first_rewarded_at", "f8"),
        ("left_at", "f8"),
        # Its place, from 1, in the feed of graduates.
        ("graduation", "i8"),
        ("exposures", "i8"),
        # Sums over its cells.
        ("trials", "f8"),
        ("successes", "f8"),
        ("pending", "f8"),
        # Learned from decisions in the history's current bin.
        ("recent_trials", "f8"),
        ("recent_successes", "f8"),
    ]
)

# Under `forget_after`, no id is issued for a segment after its `lease` until a write renews it.
# That is how a segment is known to be idle although most selects write nothing.
SEGMENT = np.dtype([*IDENTITY, ("lease", "f8")])

# One version of the settings.
REVISION = np.dtype(
    [
        *IDENTITY,
        ("start", "f8"),
        ("window", "f8"),  # 0 for none
        ("horizon", "f8"),
        ("silence_fails", "i8"),
        ("counts_when_issued", "i8"),
        # Age is the bandit's time counted in half-lives. It stands still where there is no decay,
        # so the half-life can change without a visit to any cell.
        ("age_at_start", "f8"),
        ("ageing_rate", "f8"),
        # Consecutive revisions with the same ratio share a period.
        ("ratio", "f8"),
        ("period", "i8"),
        # No id of the revision before this one can be updated after this.
        ("earlier_deadline", "f8"),
    ]
)

# A bucket's open period, in which its base rate has been steady. See `state/counts/periods.py`.
PERIOD = np.dtype(
    [
        ("opened_at", "f8"),
        ("latest", "f8"),  # the time of its newest outcome
        # Weighed, as the bucket's cells are.
        ("trials", "f8"),
        ("successes", "f8"),
        ("lag", "f4"),  # how far behind `latest` outcomes are, on average
        # The log-likelihood ratios that the base rate has risen, and that it has fallen.
        ("rising", "f4"),
        ("falling", "f4"),
        # Of the closed periods: the variance of their base rate's log-odds, and the successes,
        # beyond those expected, that came too late for them.
        ("level_doubt", "f4"),
        ("late_excess", "f4"),
        ("unrest", "f4"),  # the mean z² of the base rate's recent shifts; 0 before the first
        # Of the outcomes that the test has yet to weigh.
        ("new_trials", "f4"),
        ("new_excess", "f4"),
        ("weighed_rate", "f4"),  # the period's rate before they came
        ("weigh_after", "f4"),  # seconds from `opened_at`, unless an earlier time's outcome comes
        ("has_newcomer", "i1"),
        ("is_watching", "i1"),
        ("comes_in_parts", "i1"),  # The outcomes of one time have come in several events.
        ("is_ending", "i1"),  # A newcomer came, and it ends with the next outcome of a later time.
        ("has_earlier", "i1"),  # It is not the bucket's first.
        ("source", "i1"),
    ]
)

# The ledger's three bits for each of 2^16 consecutive serials, with the last time at which any of
# them can be updated, and the sequence of the event that last changed one.
BLOCK_BITS = 16
BLOCK = np.dtype([("deadline", "f8"), ("changed", "i8"), ("bits", "u1", (2**BLOCK_BITS // 8, 3))])
