"""The estimator's arrays, and what is in them.

A *term* is one way to divide the traffic: by nothing, by a feature, or by several at once. Each
value of a term has a *row*, and a row has a *cell* for each arm, and for each tag (a feature of
arms). A cell holds evidence about an effect as a Gaussian likelihood, exp(pull·x − precision·x²/2),
apart from any prior. Cells are made in *blocks* of neighbouring arms or tags.
"""

from typing import Any, NamedTuple

import numpy as np

from betabucket_server.model.arrays.types import Flags, Floats, Int32s, Ints, Records
from betabucket_server.model.priors.features.pool import Pool

Record = Any  # one element of `Records`

LANES = 16  # cells in a block
FIRST_TAG = 1 << 24  # a row's cells are numbered by arm, and from here on by tag
PRECISION, PULL = range(2)

# The kinds of term. Those of a kind share a prior for their variances.
UNUSED, ROOT, NAMED, SLOPE, COARSE, FINE, JOINT, WHOLE = range(8)
KINDS = 8
ROOT_TERM = 0  # it is made first, and has one row
MEMBERS = 3
COARSE_BINS, FINE_BINS = 4, 16

# The effects of a value: on all arms alike, on each arm, and on the arms with each tag.
SHARED, BY_ARM, BY_TAG = range(3)

TERM = np.dtype(
    [
        ("kind", "i4"),
        ("size", "i4"),
        ("features", "i4", MEMBERS),
        ("bins", "i4", MEMBERS),  # into how many ranges a member is cut; 0 if it is named
        ("salt", "i8"),
        ("variances", "f8", 3),  # of its effects' prior; 0 switches them off
        ("chances", "f8", 3),  # that each variance is not 0
        ("weight", "f8"),  # decay that its rows have yet to be multiplied by
        ("settled_variance", "f8"),  # the BY_ARM variance that its rows' sums assume
        ("trials", "f8"),
        ("first_row", "i8"),
        ("rows", "i8"),
        ("blocks", "i8"),
        ("born", "i8"),  # in steps
        ("due", "i8"),  # the step of its next refit
    ],
    align=True,
)

ROW = np.dtype(
    [
        # Evidence about the shared effect: Σ cell / (1 + variance by arm · cell's precision).
        ("precision", "f8"),
        ("pull", "f8"),
        ("information", "f8"),  # Σ its arms' precisions: how much traffic it has had, with decay
        ("trials", "f8"),
        ("visits", "f8"),  # halved at each eviction, so that old favourites can go
        ("retired_precision", "f8"),  # the part of the sums that forgotten arms left
        ("retired_pull", "f8"),
        ("value", "i4"),  # of the term's last member
        ("term", "i4"),
        ("next", "i4"),  # of the same term
        ("first_block", "i4"),
    ]
)

ARM = np.dtype(
    [
        ("tried", "i8"),  # 1 once it has had an outcome
        ("recent", "f8"),  # the precision that its cell of the root has gained since the last refit
        ("squares", "f8"),  # a fading sum of its squared residuals
        ("slack", "f8"),  # and of y(1 − y): how much more coin flips would have added
    ]
)

KNOTS = 64
SAMPLE = 512
FEATURE = np.dtype(
    [
        ("slot", "i8"),  # -1 while this record is free
        ("numeric", "i8"),
        ("seen", "i8"),  # numbers offered to its sample
        ("cut_at", "i8"),  # `seen` when the sample was last compared with the knots
        ("knots", "i8"),
    ]
)
AT, RANK, SCORE = range(3)

CLOCK = np.dtype(
    [
        ("steps", "i8"),  # rows learned from
        ("next_refit", "i8"),
        ("next_search", "i8"),
        ("terms_made", "i8"),
        ("tried_arms", "i8"),  # at the last refit
        ("age", "f8"),
        ("refit_age", "f8"),
        ("successes", "f8"),
        ("raising", "f8"),  # rewards raised since the last trial
        ("raised_at", "i8"),  # the step of the last raise
        ("swing", "f8"),  # the most that `raising` has been of late
        ("level", "f8"),  # how far the base rate had moved by the last refit
        ("shift", "f8"),  # and how far since
        ("level_variance", "f8"),
        ("greeted_at", "f8"),  # the trials there had been when an arm was last new
        ("misplaced", "f8"),  # Σ squares of the residuals that arms took before each move was seen
        ("drift", "f8"),  # the variance that the level gains for each unit of precision
        ("surprise", "f8", 3),  # fading sums of residuals
        ("expected_surprise", "f8", 3),  # their variances if the level is right
    ]
)


class Effects(NamedTuple):
    """All that a prediction reads."""

    clock: Records  # [1]
    features: Records
    knots: Floats  # [features, 3, KNOTS]
    terms: Records
    row_pool: Pool
    rows: Records
    block_pool: Pool
    cells: Floats  # [blocks, 2, LANES]
    next_blocks: Int32s  # of the same row
    arms: Records  # for at least those that have been tried
    arm_tags: Int32s  # [arms described, ARM_FEATURES + 1], each list ended by -1


def involving(terms: Records, features: Ints) -> Flags:
    """Mark the terms that have any of these features as a member."""
    members = np.arange(MEMBERS) < terms["size"][:, None]
    return np.asarray((np.isin(terms["features"], features) & members).any(axis=1))
