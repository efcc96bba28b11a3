"""How well each size of a term's effects explains its evidence.

Evidence (precision λ, pull η) about an effect with the prior N(0, τ) has the marginal likelihood
exp(τη² / 2(1 + τλ)) / √(1 + τλ). It is multiplied over a term's cells, for each τ of a grid.
"""

import numpy as np

from betabucket_server.model.arrays.compiler import inlined
from betabucket_server.model.arrays.types import Floats
from betabucket_server.model.priors.features.pool import NONE
from betabucket_server.model.priors.features.rows import first_cell
from betabucket_server.model.priors.features.tables import (
    BY_ARM,
    BY_TAG,
    FIRST_TAG,
    LANES,
    PRECISION,
    PULL,
    SHARED,
    Effects,
)

GRID = np.concatenate([[0.0], 2.0 ** np.arange(-10, 5)])
POINTS = len(GRID)
WEIGHED_CELLS = 16_384  # of one term, at about which its rows are sampled

# The rows of a table of running totals, by τ. The log-likelihood is FIT − log(SPREAD) / 2.
FIT, SPREAD, SUM_PRECISION, SUM_PULL = range(4)


@inlined
def _take_logs(totals: Floats) -> None:
    for point in range(POINTS):
        totals[FIT, point] -= 0.5 * np.log(totals[SPREAD, point])
        totals[SPREAD, point] = 1.0


@inlined
def _count(totals: Floats, precision: float, pull: float) -> None:
    for point in range(totals.shape[1]):
        spread = 1 + GRID[point] * precision
        kept = 1 / spread
        totals[FIT, point] += 0.5 * GRID[point] * pull * pull * kept
        totals[SPREAD, point] *= spread
        totals[SUM_PRECISION, point] += precision * kept
        totals[SUM_PULL, point] += pull * kept
    if totals[SPREAD, POINTS - 1] > 1e150:
        _take_logs(totals)


@inlined
def weigh(effects: Effects, term: int, totals: Floats) -> None:
    """Find the log-likelihood of each variance, for each sort of effect."""
    about, cells = effects.terms[term], effects.cells
    weight = about.weight
    for effect in range(3):
        for point in range(POINTS):
            totals[effect, FIT, point], totals[effect, SPREAD, point] = 0.0, 1.0
    by_arm, shared = totals[BY_ARM], about.variances[SHARED]
    # With too many cells, take the rows that have had the most traffic, and a sample of the rest.
    stride = about.trials / max(WEIGHED_CELLS / LANES * about.rows / max(about.blocks, 1), 1.0)
    credit, place = stride, about.first_row
    while place != NONE:
        row = effects.rows[place]
        place = row.next
        credit += row.trials
        if credit < stride and about.blocks * LANES > WEIGHED_CELLS:
            continue
        credit = 0.0
        _count(totals[SHARED], weight * row.precision, weight * row.pull)
        for point in range(POINTS):
            by_arm[SUM_PRECISION, point] = weight * row.retired_precision
            by_arm[SUM_PULL, point] = weight * row.retired_pull
        block = row.first_block
        while block != NONE:
            into = totals[BY_ARM if first_cell(effects, block) < FIRST_TAG else BY_TAG]
            for lane in range(LANES):
                if cells[block, PRECISION, lane] > 0:
                    _count(
                        into,
                        weight * cells[block, PRECISION, lane],
                        weight * cells[block, PULL, lane],
                    )
            block = effects.next_blocks[block]
        for point in range(POINTS):  # The shared effect is integrated out.
            spread = 1 + shared * by_arm[SUM_PRECISION, point]
            by_arm[FIT, point] += 0.5 * shared * by_arm[SUM_PULL, point] ** 2 / spread
            by_arm[SPREAD, point] *= spread
    for effect in range(3):
        _take_logs(totals[effect])
