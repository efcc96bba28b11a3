"""Outcomes over time, in bins of one width."""

from typing import Any

import numpy as np

from betabucket.v1.analysis_service_pb2 import ArmTimeline, Timeline
from betabucket_server.analysis.throttle import give_way
from betabucket_server.model.arrays.types import Floats
from betabucket_server.model.state.timeline.bins import DAY, HOUR, MINUTE, WEEK, floor_to
from betabucket_server.model.state.timeline.history import DECIDED, RECORDED
from betabucket_server.model.state.values.sums import POOLED, VALUES
from betabucket_server.service.views.past import Past
from betabucket_server.service.views.view import BanditView

BINS = 240
ARMS_IN_TIMELINE = 8
# Each is a multiple of every stored width below it.
_WIDTHS = [
    *(MINUTE * count for count in (1, 2, 5, 10, 20, 30)),
    *(HOUR * count for count in (1, 2, 3, 4, 6, 12)),
    DAY,
    *(WEEK * count for count in (1, 2, 4, 52)),
]


def timeline(view: BanditView, past: Past) -> Timeline:
    whole, counts = past.series(DECIDED, RECORDED), past.counts
    if not len(whole.starts):
        return Timeline(width=MINUTE)
    least = max(whole.widths.max(), (whole.starts[-1] - whole.starts[0]) / BINS)
    of_values = None
    if view.values.decide:
        ladder, of_values = view.values.history(rest=give_way)
        of_values = of_values.only(of_values.items == POOLED)
        least = max(least, ladder.widths(whole.starts).max())
    width = next(each for each in _WIDTHS if each >= least)
    starts = np.unique(floor_to(width, whole.starts))

    def series(*columns: int) -> dict[str, Any]:
        own = past.series(*columns)
        bins = np.searchsorted(starts, floor_to(width, own.starts))
        trials, successes = (
            np.bincount(bins, each, len(starts)) for each in (own.trials, own.successes)
        )
        return {"trials": trials.tolist(), "successes": successes.tolist()}

    def values(arm: int | None = None) -> Floats | None:
        if of_values is None:
            return None
        own = of_values if arm is None else of_values.only(of_values.columns == arm)
        # A value is booked with its reward, unless it came later, in a bin with no outcomes.
        bins = np.searchsorted(starts, own.times, side="right") - 1
        return np.bincount(bins.clip(0), own.values[VALUES], len(starts)).clip(0)

    known = counts.columns < len(view.arms)
    traffic = np.bincount(counts.columns[known], counts.values[0, known], len(view.arms))
    busiest = np.argsort(-traffic * view.exists, kind="stable")[:ARMS_IN_TIMELINE]
    busiest = busiest[(traffic * view.exists)[busiest] > 0]
    arms = [
        ArmTimeline(arm=view.arm_names[arm], values=values(arm), **series(arm)) for arm in busiest
    ]
    return Timeline(
        width=width, starts=starts.tolist(), arms=arms, values=values(), **series(DECIDED, RECORDED)
    )
