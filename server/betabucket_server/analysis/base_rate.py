"""Whether a moving base rate is misleading a bandit whose prior is fixed.

Its draws follow plain counts, in which an arm gets the credit for the times when it was shown.
"""

import numpy as np

from betabucket.v1.analysis_service_pb2 import Finding
from betabucket_server.analysis.significance import z_score
from betabucket_server.analysis.throttle import stored_cells
from betabucket_server.analysis.wording import percent
from betabucket_server.model.arrays.types import Ints
from betabucket_server.model.state.planes import WEIGHED, WEIGHED_TRIALS
from betabucket_server.service.view import CELLS_PER_STEP, BanditView

_WRITTEN_OFF = 4.0  # standard errors behind, at which an arm is all but never drawn
_UNPROVEN = 1.5
_LEAST_TRAFFIC = 0.25


def misleading_base_rate(view: BanditView, busiest: Ints) -> list[Finding]:
    """Looks in the busiest buckets for an arm that is written off, and was never seen to lose."""
    if view.description.settings.prior.learned:
        return []
    keys = busiest[:CELLS_PER_STEP]
    count = int(np.searchsorted(np.cumsum(stored_cells(view, keys)), CELLS_PER_STEP)) + 1
    block = view.cells(keys[:count])
    block = block.only(view.active[block.arms])
    trials, successes = plain = block.values[WEIGHED]
    at_least = (successes - 2 * np.sqrt(successes * (1 - successes / (trials + 1)))) / (trials + 1)
    order = np.lexsort((-at_least, block.owners))
    favourites = order[np.searchsorted(block.owners, block.owners)]  # of each cell's bucket
    evidence = block.evidence[:2]
    misled = z_score(plain[:, favourites], plain) > _WRITTEN_OFF
    misled &= z_score(evidence[:, favourites], evidence) < _UNPROVEN
    traffic = block.sums(block.values[WEIGHED_TRIALS])
    if not misled.any() or traffic[block.sums(misled) > 0].sum() < _LEAST_TRAFFIC * traffic.sum():
        return []
    cell = np.flatnonzero(misled)[0]
    (favourite, ahead), (other, behind) = (
        (view.arm_names[block.arms[each]], percent(successes[each] / trials[each]))
        for each in (favourites[cell], cell)
    )
    finding = Finding(
        code="base_rate",
        warning=True,
        title="A moving base rate may be misleading the bandit",
        detail=f"It favours “{favourite}” ({ahead}) over “{other}” ({behind}), but they earned "
        "those rates at different times. Side by side, the first has not been seen to do better.",
        advice="Use Prior.learned(), which allows for the base rate and will test them again.",
    )
    return [finding]
