"""Compares the arms in every bucket that might have a verdict, and finds the overall leader."""

import numpy as np

from betabucket.v1 import analysis_service_pb2 as api
from betabucket_server.analysis.judging.comparison import CELLS_LISTED, MOST_PER_BUCKET
from betabucket_server.analysis.judging.feature_survey import FeatureSurvey
from betabucket_server.analysis.judging.survey import Survey
from betabucket_server.analysis.judging.verdicts import Verdicts
from betabucket_server.analysis.throttle import steps
from betabucket_server.model.arrays.types import Ints
from betabucket_server.model.buckets import Features
from betabucket_server.model.state.counts.planes import PENDING, TRIALS
from betabucket_server.service.columns import Contexts
from betabucket_server.service.views.range_view import RangeView
from betabucket_server.service.views.view import BanditView

MOST_BUCKETS = 20_000
EXTENDED_CELLS = 200_000
_IN_DEPTH, _DEEP_CELLS = 40, 500  # The busiest buckets list more, for a heat map with few holes.

Found = Survey | FeatureSurvey


class Judgement:
    """The cells of the `listed` buckets are added to `cells` on the way."""

    def __init__(
        self,
        view: BanditView,
        cells: api.CellFigures,
        context: Contexts | None = None,
        busiest: int = 0,
        extended: bool = False,
    ) -> None:
        rule = view.description.buckets
        is_modelled = isinstance(rule, Features) and not isinstance(view, RangeView)
        found = self.found = FeatureSurvey(view, context) if is_modelled else Survey(view, context)
        self.listed = found.listed(min(busiest or MOST_BUCKETS, MOST_BUCKETS))
        self.leader, self.overall_settled = found.overall_leader, found.overall_settled
        self.verdicts = verdicts = Verdicts(len(found.keys), self.leader)
        self.complete = bool(context is not None or len(self.listed) == found.counted.sum())
        self._compare(cells, EXTENDED_CELLS if extended else CELLS_LISTED, context is not None)
        verdicts.conclude(~found.starved)
        if isinstance(found, FeatureSurvey):
            self.complete &= found.complete
            verdicts.settled &= not found.arms_left_out  # One of those might be better.
            verdicts.tied &= not found.arms_left_out
        else:
            self._heed_the_buckets()
        self.statuses: Ints = np.select(
            [verdicts.settled, verdicts.tied, found.starved],
            [api.BUCKET_STATUS_SETTLED, api.BUCKET_STATUS_TIED, api.BUCKET_STATUS_STARVED],
            api.BUCKET_STATUS_LEARNING,
        )

    def _compare(self, cells: api.CellFigures, room: int, every_arm: bool) -> None:
        found, listed, shallow = self.found, self.listed, MOST_PER_BUCKET
        if found.costs[listed].sum() > room:
            shallow = max((CELLS_LISTED - _IN_DEPTH * _DEEP_CELLS) // len(listed), 2)
        depths = (listed[:_IN_DEPTH], max(shallow, _DEEP_CELLS)), (listed[_IN_DEPTH:], shallow)
        unlisted = ~found.starved
        unlisted[listed] = False
        for places, most in (*depths, (np.flatnonzero(unlisted), 0)):
            for step in steps(found.costs[places]):
                contest = found.contest(places[step], every_arm and most > 0)
                self.verdicts.add(places[step], contest)
                if most:
                    self.complete &= contest.tabulate(cells, most)

    def _heed_the_buckets(self) -> None:
        """An arm that wins everywhere, or alone and most of the traffic, is the overall leader."""
        found, verdicts, settled = self.found, self.verdicts, self.verdicts.settled
        winners = np.unique(verdicts.leaders[settled | verdicts.differing])
        traffic = found.totals[TRIALS] + found.totals[PENDING]
        most = traffic[settled].sum() > traffic.sum() / 2
        if most and len(winners) == 1 and not self.overall_settled:
            self.leader, verdicts.differing = int(winners[0]), np.zeros_like(settled)
        won = (settled & (verdicts.leaders == self.leader))[found.counted]
        self.overall_settled |= bool(len(won) and won.all())
