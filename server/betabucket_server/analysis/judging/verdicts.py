"""Which buckets have a winner, and which a tie, judged so that chance alone seldom makes one.

Among thousands of buckets with no real differences, hundreds can have an arm that is "95% likely to
be best", and a prior far from the truth can make a thin arm look certain. So a winner must pass two
screens, each over all the buckets: one of its posterior, and one of its lead over every other arm.
"""

import numpy as np
from scipy.special import ndtr

from betabucket_server.analysis.judging.comparison import Contest
from betabucket_server.analysis.judging.significance import (
    FALSE_ALARMS,
    p_value,
    screen,
    screen_leads,
)
from betabucket_server.model.arrays.types import Flags, Floats, Ints

_DOUBT = 0.05  # the most chance of not being best that a winner may have
_TIE = 0.02  # the share of its rate that choosing the leader of a tie may lose
_CLOSE = 0.1  # An arm that shares the lead is known to be no further behind.


class Verdicts:
    """Gathers each bucket's leader, and the p-values of its lead."""

    def __init__(self, buckets: int, overall_leader: int | None) -> None:
        self._overall = -1 if overall_leader is None else overall_leader
        self.leaders: Ints = np.full(buckets, -1)
        self.chances, self.losses = np.full((2, buckets), np.nan)
        self.sharing: dict[int, Ints] = {}  # the arms that share the lead, where that is known
        self._against_the_closest, self._against_overall = np.ones((2, buckets))
        self._has_overall = np.zeros(buckets, np.bool_)

    def add(self, places: Ints, contest: Contest) -> None:
        block, leaders = contest.block, contest.leaders()
        led = places[block.owners[leaders]]
        self.leaders[led] = block.arms[leaders]
        self.chances[led] = contest.chances[leaders]
        self.losses[led] = contest.unit * contest.losses[leaders]

        leader_of = np.zeros(len(places), np.int64)
        leader_of[block.owners[leaders]] = leaders
        ahead = leader_of[block.owners]  # of each cell
        rivals = contest.compared & (ahead != np.arange(len(ahead)))

        def against(cells: Ints) -> Floats:
            return p_value(contest.evidence[:, ahead[cells]], contest.evidence[:, cells])

        cells = np.flatnonzero(rivals & (contest.chances[ahead] >= 1 - _DOUBT))
        self._against_the_closest[places[block.owners[cells]]] = 0
        np.maximum.at(self._against_the_closest, places[block.owners[cells]], against(cells))

        cells = np.flatnonzero(rivals & (block.arms == self._overall) & (contest.evidence[0] > 0))
        self._has_overall[places[block.owners[cells]]] = True
        others = block.sums(rivals)[block.owners[cells]]  # Any of them might have led.
        self._against_overall[places[block.owners[cells]]] = others * against(cells)
        self._add_ties(places, contest, rivals, ahead)

    def _add_ties(self, places: Ints, contest: Contest, rivals: Flags, ahead: Ints) -> None:
        block, sizes = contest.block, contest.alphas + contest.betas
        means = contest.alphas / sizes
        cells = np.flatnonzero(rivals & (contest.losses < _TIE * means)[ahead])
        if not len(cells):
            return
        owners, leaders = block.owners[cells], ahead[cells]

        def chance_above(share: float) -> Floats:
            """That each rival's rate is above this share of the leader's."""
            own, led = (means[each] * (1 - means[each]) / sizes[each] for each in (cells, leaders))
            gap = means[cells] - share * means[leaders]
            return np.asarray(ndtr(gap / np.sqrt(own + share**2 * led)))

        safe = np.bincount(owners, chance_above(1 + _TIE), len(places)) <= _DOUBT
        close = cells[safe[owners] & (chance_above(1 - _CLOSE) >= 1 - _DOUBT)]
        # An arm that the leader has beaten shares no lead, however small the margin.
        evidence = contest.evidence
        close = close[p_value(evidence[:, ahead[close]], evidence[:, close]) > FALSE_ALARMS]
        close = close[np.lexsort((-contest.chances[close], block.owners[close]))]
        for tied in np.split(close, np.flatnonzero(np.diff(block.owners[close])) + 1):
            if len(tied):
                sharing = block.arms[np.append(ahead[tied[0]], tied)]
                self.sharing[int(places[block.owners[tied[0]]])] = sharing

    def likely(self, among: Flags) -> int:
        """How many of these buckets have a leader that its posterior alone would call a winner."""
        return int(np.count_nonzero(self.chances[among] >= 1 - _DOUBT))

    def conclude(self, judged: Flags) -> None:
        """Find the buckets that have a winner or a tie, and where the overall leader is beaten."""
        settled, differing, tied = np.zeros((3, len(judged)), np.bool_)
        settled[judged] = screen_leads(self._against_the_closest[judged], FALSE_ALARMS)
        settled[judged] &= screen(np.nan_to_num(1 - self.chances[judged], nan=1), _DOUBT)
        differing[judged] = screen(self._against_overall[judged], FALSE_ALARMS / 2)
        tied[list(self.sharing)] = True
        self.settled: Flags = settled
        self.tied = tied & judged & ~settled
        self.differing = (settled | differing) & self._has_overall
