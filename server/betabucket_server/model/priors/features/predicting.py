"""The posterior of each arm's log-odds in a context, and the Beta that is drawn from."""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, long_kernel
from betabucket_server.model.arrays.types import Codes, Floats, Int32s, Ints, Records
from betabucket_server.model.priors.features import exploring
from betabucket_server.model.priors.features.contexts import Context, locate, new_context, read
from betabucket_server.model.priors.features.level import older_share
from betabucket_server.model.priors.features.pool import NONE, find
from betabucket_server.model.priors.features.rows import find_block
from betabucket_server.model.priors.features.tables import (
    BY_ARM,
    BY_TAG,
    FIRST_TAG,
    LANES,
    PRECISION,
    PULL,
    ROOT,
    ROOT_TERM,
    SHARED,
    Effects,
)

LEAST_SHAPE, MOST_SHAPE = 0.01, 1e12
MOST_LOG_ODDS = 25.0

FOUND = np.dtype(
    [
        ("row", "i8"),
        ("multiplier", "f8"),
        ("weight", "f8"),
        ("shared", "f8"),
        ("by_arm", "f8"),
        ("by_tag", "f8"),
        ("share", "f8"),  # this and the next three are the arguments of `exploring.doubt`
        ("least_worth", "f8"),
        ("information", "f8"),
        ("curiosity", "f8"),
    ]
)
MEAN, VARIANCE = range(2)


class Scratch(NamedTuple):
    context: Context
    found: Records  # a FOUND for each term that has a row for the context
    lanes: Floats  # [2, LANES]: sums for one block of arms
    tag_lanes: Floats  # [2, tags]
    tags_summed: Ints  # by block of tags: the `serial` of the context that `tag_lanes` holds
    serial: Ints  # [1]


class Beliefs(NamedTuple):
    """What `stage` needs. It holds until the estimator next changes, for one thread at a time."""

    effects: Effects
    terms: Int32s  # those that are switched on
    fading: float  # the decay since the last row that was learned from
    optimism: float  # 0 where the Betas are to be read, not drawn from
    scratch: Scratch


def new_scratch(columns: Int32s, terms: int, tags: int) -> Scratch:
    blocks = -(-tags // LANES)
    return Scratch(
        new_context(columns),
        np.empty(terms, FOUND),
        np.empty((2, LANES)),
        np.empty((2, blocks * LANES)),
        np.zeros(blocks, np.int64),
        np.zeros(1, np.int64),
    )


@inlined
def posterior(centre: float, variance: float, precision: float, pull: float) -> tuple[float, float]:
    """Return an effect's mean under the prior N(centre, variance), and the prior's share in it."""
    kept = 1 / (1 + variance * precision)
    return (centre + variance * pull) * kept, kept


@inlined
def cell_posterior(
    effects: Effects, term: int, row: int, block: int, cell: int, fading: float
) -> tuple[float, float]:
    """Return the mean and variance of a cell's effect. An arm's includes the shared effect."""
    about = effects.terms[term]
    weight, centre, centre_variance = about.weight * fading, 0.0, 0.0
    variance = about.variances[BY_TAG]
    if cell < FIRST_TAG:
        variance, centre_variance = about.variances[BY_ARM], about.variances[SHARED]
        if row != NONE:
            sums = effects.rows[row]
            centre, kept = posterior(
                0.0, centre_variance, weight * sums.precision, weight * sums.pull
            )
            centre_variance *= kept
    if block == NONE:
        return centre, variance + centre_variance
    precision = weight * effects.cells[block, PRECISION, cell % LANES]
    pull = weight * effects.cells[block, PULL, cell % LANES]
    mean, kept = posterior(centre, variance, precision, pull)
    return mean, (variance + centre_variance * kept) * kept


@inlined
def _find_rows(beliefs: Beliefs) -> int:
    """Fill in `found`, the root first, and return how many there are."""
    effects, scratch = beliefs.effects, beliefs.scratch
    count, contextual = 0, 0.0
    curiosity = exploring.curiosity(effects.clock[0].tried_arms)
    for term in beliefs.terms:
        key, _, multiplier = locate(effects, term, scratch.context)
        row = find(effects.row_pool, key) if multiplier != 0 else NONE
        about = effects.terms[term]
        if row == NONE and about.kind != ROOT:
            continue
        found, weight = scratch.found[count], about.weight * beliefs.fading
        found.row, found.multiplier, found.weight, found.shared = row, multiplier, weight, 0.0
        found.information = 0.0
        if row != NONE:
            found.information = weight * effects.rows[row].information
            precision, pull = weight * effects.rows[row].precision, weight * effects.rows[row].pull
            found.shared = posterior(0.0, about.variances[SHARED], precision, pull)[0]
        found.by_arm, found.by_tag = about.variances[BY_ARM], about.variances[BY_TAG]
        found.share, found.least_worth = exploring.CONTEXT_SHARE, exploring.LEAST_WORTH
        found.curiosity = curiosity
        contextual += (found.by_arm + found.by_tag) * (about.kind != ROOT)
        count += 1
    root = scratch.found[0]
    root.share, root.least_worth = exploring.root_share(contextual), 1.0  # It always comes again.
    return count


@inlined
def _sum_block(beliefs: Beliefs, count: int, cell: int, means: Floats, variances: Floats) -> None:
    """Sum the effects of the rows found, for each cell of the block that `cell` is in."""
    cells = beliefs.effects.cells
    for lane in range(LANES):
        means[lane] = variances[lane] = 0.0
    for i in range(count):
        found = beliefs.scratch.found[i]
        centre, variance = (found.shared, found.by_arm) if cell < FIRST_TAG else (0.0, found.by_tag)
        weight, multiplier = found.weight, found.multiplier
        share, curiosity = found.share * multiplier**2, found.curiosity * multiplier**2
        least_worth, information = found.least_worth, found.information
        stored = variance > 0 and found.row != NONE
        block = find_block(beliefs.effects, found.row, cell) if stored else NONE
        if block == NONE:
            doubt = exploring.doubt(variance, information, share, least_worth, curiosity)
            for lane in range(len(means)):
                means[lane] += multiplier * centre
                variances[lane] += doubt
            continue
        precisions, pulls = cells[block, PRECISION], cells[block, PULL]
        for lane in range(len(means)):
            mean, kept = posterior(
                centre, variance, weight * precisions[lane], weight * pulls[lane]
            )
            means[lane] += multiplier * mean
            doubt = exploring.doubt(variance * kept, information, share, least_worth, curiosity)
            variances[lane] += doubt


@inlined
def moments(means: Floats, variances: Floats, codes: Codes, arms: Int32s, beliefs: Beliefs) -> None:
    """Write the mean of each arm's log-odds, and the part of its own doubt that a draw takes."""
    effects, scratch, clock = beliefs.effects, beliefs.scratch, beliefs.effects.clock[0]
    read(effects, codes, scratch.context)
    count, summed, root_block = _find_rows(beliefs), NONE, NONE
    root_row = effects.terms[ROOT_TERM].first_row
    lanes, tag_lanes = scratch.lanes, scratch.tag_lanes
    scratch.serial[0] += 1
    for i in range(len(means)):
        arm = arms[i]
        if arm // LANES != summed:
            summed = arm // LANES
            root_block = NONE if root_row == NONE else find_block(effects, root_row, arm)
            _sum_block(beliefs, count, arm, lanes[MEAN], lanes[VARIANCE])
        level = clock.level + clock.shift * older_share(effects, root_block, arm)
        means[i], variances[i] = level + lanes[MEAN, arm % LANES], lanes[VARIANCE, arm % LANES]
        if arm >= len(effects.arm_tags):
            continue
        for tag in effects.arm_tags[arm]:
            if tag == NONE:
                break
            if scratch.tags_summed[tag // LANES] != scratch.serial[0]:
                scratch.tags_summed[tag // LANES] = scratch.serial[0]
                span = slice(tag // LANES * LANES, (tag // LANES + 1) * LANES)
                cell = FIRST_TAG + tag
                _sum_block(beliefs, count, cell, tag_lanes[MEAN, span], tag_lanes[VARIANCE, span])
            means[i] += tag_lanes[MEAN, tag]
            variances[i] += tag_lanes[VARIANCE, tag]


@inlined
def stage(alphas: Floats, betas: Floats, codes: Codes, arms: Int32s, beliefs: Beliefs) -> None:
    """Write the α and β of the first `len(alphas)` of `arms`, for one row of codes.

    The log-odds of Beta(α, β) peak at log(α/β), with a curvature of 1/(1/α + 1/β).
    """
    moments(alphas, betas, codes, arms, beliefs)
    for i in range(len(alphas)):
        variance = betas[i] / (1 + betas[i] / exploring.WIDEST)
        peak = alphas[i] + beliefs.optimism * np.sqrt(variance)
        odds = np.exp(min(max(peak, -MOST_LOG_ODDS), MOST_LOG_ODDS))
        total = min((2 + odds + 1 / odds) / variance, MOST_SHAPE)  # α + β
        beta = total / (1 + odds)
        alphas[i], betas[i] = max(beta * odds, LEAST_SHAPE), max(beta, LEAST_SHAPE)


@long_kernel
def stage_rows(codes: Codes, arms: Int32s, beliefs: Beliefs) -> tuple[Floats, Floats]:
    alphas, betas = np.empty((len(codes), len(arms))), np.empty((len(codes), len(arms)))
    for row in range(len(codes)):
        stage(alphas[row], betas[row], codes[row], arms, beliefs)
    return alphas, betas
