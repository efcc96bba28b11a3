"""Whether a moving base rate is misleading a bandit whose prior is fixed.

Its draws follow plain counts, in which an arm gets the credit for the times when it was shown.
"""

import numpy as np

from betabucket.v1.analysis_service_pb2 import Finding
from betabucket_server.analysis.judging.significance import z_score
from betabucket_server.analysis.throttle import stored_cells
from betabucket_server.analysis.wording import percent
from betabucket_server.model.arrays.types import Ints
from betabucket_server.model.state.counts.planes import WEIGHED
from betabucket_server.service.views.view import CELLS_PER_STEP, BanditView, Block

# In standard errors. An arm so far behind by its counts is all but never drawn.
_WRITTEN_OFF = 4.0
_UNPROVEN, _REVERSED = 1.5, -3.0  # side by side
_LEAST_TRAFFIC = 0.25


def misleading_base_rate(view: BanditView, busiest: Ints) -> list[Finding]:
    """Looks for an arm that is written off, though it was never seen to lose.

    In thin buckets that shows only with all of them together, where the arm must be seen to win.
    """
    if view.description.settings.prior.learned:
        return []
    keys = busiest[:CELLS_PER_STEP]
    count = int(np.searchsorted(np.cumsum(stored_cells(view, keys)), CELLS_PER_STEP)) + 1
    pair = _misjudged(view, view.cells(keys[:count]), _UNPROVEN)
    if not (pair := pair or _misjudged(view, view.pooled(), _REVERSED)):
        return []
    finding = Finding(
        code="base_rate",
        warning=True,
        title="A moving base rate may be misleading the bandit",
        detail=f"It favours {' over '.join(pair)}, but they earned those rates at different "
        "times. Side by side, the first has not been seen to do better.",
        advice="Use Prior.learned(), which allows for the base rate and will test them again.",
    )
    return [finding]


def _misjudged(view: BanditView, block: Block, least_lead: float) -> list[str]:
    """A bucket's favourite and an arm that it wrongly outranks, if that is so for much traffic."""
    block = block.only(view.active[block.arms])
    (trials, successes), evidence = block.values[WEIGHED], block.evidence[:2]
    rates = successes / (trials + 1)
    order = np.lexsort((2 * np.sqrt(rates * (1 - rates) / (trials + 1)) - rates, block.owners))
    favourites = order[np.searchsorted(block.owners, block.owners)]  # of each cell's bucket
    leads = z_score(evidence[:, favourites], evidence) - z_score(evidence, evidence[:, favourites])
    misled = z_score(block.values[WEIGHED, favourites], block.values[WEIGHED]) > _WRITTEN_OFF
    misled &= leads < least_lead
    traffic = block.sums(trials)
    if not misled.any() or traffic[block.sums(misled) > 0].sum() < _LEAST_TRAFFIC * traffic.sum():
        return []
    cell = np.flatnonzero(misled)[0]
    return [
        f"“{view.arm_names[block.arms[each]]}” ({percent(successes[each] / trials[each])})"
        for each in (favourites[cell], cell)
    ]
