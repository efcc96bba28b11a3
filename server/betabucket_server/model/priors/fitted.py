"""What the learned prior is fitted to, and the form in which selection reads it."""

from typing import NamedTuple

from betabucket_server.model.arrays.types import Float32s, Floats, Int32s, Ints

A0, A1, B0, B1 = range(4)  # an arm's terms in a `FittedPrior`
ALPHA, BETA, WEIGHT = range(3)  # an observed cell's


class Observations(NamedTuple):
    """A copy of a bandit's evidence, after decay. Buckets and arms are known by number.

    Bucket b has the cells `starts[b]:starts[b + 1]`, in the order of their arms. A bucket or an
    arm may have no cell, and a cell may have no trials.
    """

    starts: Ints
    arms: Int32s
    trials: Floats
    successes: Floats
    arm_count: int


class FittedPrior(NamedTuple):
    """A prior for every cell. No shape is under 0.01.

    A cell that was observed has its own, so that its evidence is not counted twice, and a weight
    for its counts. An α of 0 means that it has neither. For any other cell the weight is 1, and
    with (a0, a1, b0, b1) = `arm_terms[arm]`, and its bucket's lift and variance:

        α = (a0 + a1 · lift) / w        β = (b0 + b1 / lift) / w        w = 1 + a0 · variance

    A fixed prior has a1 = b1 = 0, and w = 1. An arm that came after the fit has the terms
    `newcomer`, and such a bucket has a lift of 1 and a variance of 0.
    """

    newcomer: Floats  # [4]
    arm_terms: Floats  # [arm_count, 4]
    bucket_lifts: Floats  # [buckets]
    bucket_variances: Floats  # [buckets]
    starts: Ints  # as in the observations
    arms: Int32s  # as in the observations
    shapes: Float32s  # [ALPHA, BETA or WEIGHT, cells]
