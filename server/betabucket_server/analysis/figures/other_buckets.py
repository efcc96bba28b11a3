"""A few figures of each bucket that an analysis has no room to give in full."""

import numpy as np

from betabucket.v1.analysis_service_pb2 import OtherBuckets
from betabucket_server.analysis.judging.survey import Survey
from betabucket_server.analysis.judging.verdicts import Verdicts
from betabucket_server.analysis.throttle import steps
from betabucket_server.model.arrays.types import Ints
from betabucket_server.model.state.counts.planes import PENDING, SUCCESSES, TRIALS
from betabucket_server.service.views.view import BanditView

MOST_BUCKETS = 1_000_000
MOST_NAME_BYTES = 40 * 2**20  # a million UUIDs fit


def add_other_buckets(
    table: OtherBuckets,
    view: BanditView,
    survey: Survey,
    listed: Ints,
    verdicts: Verdicts,
    statuses: Ints,
) -> None:
    """Add the buckets that are not `listed`, busiest first, until there is no more room."""
    unlisted = survey.counted.copy()
    unlisted[listed] = False
    others = np.flatnonzero(unlisted)[:MOST_BUCKETS]
    leading_arms, leaders = np.unique(verdicts.leaders[others], return_inverse=True)
    table.arms.extend(view.arm_names[arm] if arm >= 0 else "" for arm in leading_arms.tolist())
    name_bytes = 0
    for step in steps(np.zeros_like(others)):
        places = others[step]
        for identity in survey.identities(places):
            if "segment" in identity:
                name_bytes += len(identity["segment"].encode())
                table.segments.append(identity["segment"])
            else:
                table.hash_buckets.append(identity["hash_bucket"])
                table.contexts.extend(identity["contexts"])
                table.context_counts.append(len(identity["contexts"]))
        table.trials.extend(survey.totals[TRIALS, places].tolist())
        table.successes.extend(survey.totals[SUCCESSES, places].tolist())
        table.pending.extend(survey.totals[PENDING, places].tolist())
        if survey.total_values is not None:
            table.total_value.extend(survey.total_values[places].tolist())
        table.statuses.extend(statuses[places].tolist())
        table.leaders.extend(leaders[step].tolist())
        table.probability_best.extend(verdicts.chances[places].tolist())
        table.differs.extend(verdicts.differing[places].tolist())
        if name_bytes >= MOST_NAME_BYTES:
            return
