"""The 95% intervals of cells' rates.

Thompson sampling shows more of an arm that has been lucky, and stops showing one while it is
unlucky. So under a fixed prior, which pulls no arm towards the others, a central interval is too
high for the busiest arm and too low for the rest. The 5% that it leaves out are split unevenly
instead. With n trials, against the m of the busiest other arm:

    lean = ±0.9 · √(|m − n| / (m + n))      2.5% · (1 + lean) lie below, 2.5% · (1 − lean) above

Any split that does not depend on the outcomes would hold 95% too, so it costs only a little width.
"""

import numpy as np
from scipy.special import betaincinv

from betabucket_server.analysis.throttle import in_background
from betabucket_server.model.arrays.types import Floats, Ints
from betabucket_server.model.state.counts.planes import WEIGHED_TRIALS
from betabucket_server.model.state.decisions.ledger_bits import Status
from betabucket_server.model.state.prior.shared_evidence import effective_share, outcomes_of
from betabucket_server.service.views.view import BanditView, Block

_TAIL = 0.025
_MOST_LEAN = 0.9


def rates_and_intervals(view: BanditView, block: Block, shapes: Floats, cells: Ints) -> Floats:
    """Return α, β, low and high of some cells. `shapes` are [α or β, all the block's cells]."""
    shown = bounding = _with_level_doubt(shapes[:, cells], block.evidence[2, cells])
    leans = np.zeros(len(cells))
    if view.updates[Status.APPLIED] and not view.description.settings.prior.learned:
        leans = _leans(block)[cells]
        some = block.only(cells)
        surer = (effective_share(some.values, view.discounted) - 1) * outcomes_of(some.evidence)
        bounding = _with_level_doubt(shapes[:, cells] + surer, some.evidence[2])
    levels = np.array([[_TAIL], [1 - _TAIL]]) + _TAIL * leans
    return np.vstack([shown, in_background(betaincinv, *bounding, levels)])


def _with_level_doubt(shapes: Floats, doubts: Floats) -> Floats:
    """Add to the variance of the log-odds, 1/α + 1/β, and keep the mean."""
    return np.asarray(shapes / (1 + doubts * shapes.prod(axis=0) / shapes.sum(axis=0)))


def _leans(block: Block) -> Floats:
    trials, owners = block.values[WEIGHED_TRIALS], block.owners
    most, second = np.zeros((2, len(block.keys)))
    np.maximum.at(most, owners, trials)
    busiest = trials == most[owners]
    np.maximum.at(second, owners[~busiest], trials[~busiest])
    alone_on_top = busiest & (block.sums(busiest) == 1)[owners]
    others = np.where(alone_on_top, second[owners], most[owners])
    gaps = np.where(trials * others > 0, (others - trials) / (others + trials + 1e-300), 0)
    return np.asarray(_MOST_LEAN * np.sign(gaps) * np.sqrt(abs(gaps)))
