"""Which of the cap's latest decisions were for requests of the same kind.

Requests that come in random order all meet the same debts, and are of one kind. Those that come
in runs or in turn, as in a sorted batch, meet debts of their own. So the decisions are divided by
each *trait* in turn: the request's favourite arm, then its bucket or each of its features. Those
with one value of a trait become a kind if they did not come at random.
"""

import math

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import Codes, Flags, Ints
from betabucket_server.model.choosing.probability.contests import Contests

_SURPRISE = 12.0  # a χ² of one degree. A run of five, which is where debts begin, passes it.
_TURNS = 4  # A context's decisions must be enough to give a capped arm so many turns.
_ENOUGH_NOTED = 128  # to do without the decisions that had no probabilities, and so have no traits


class Traits:
    """A ring, with the traits of the latest decisions that had probabilities."""

    def __init__(self, size: int) -> None:
        self._numbers = np.full(size, -1)  # of the decision in each place
        self._values = np.zeros((0, size), np.int64)  # [traits, places]

    def note(self, count: int, contests: Contests, contexts: Ints | Codes) -> Ints:
        """Take the rows that brought the decisions to `count`. Returns how many followed each."""
        favourites = _favourites(contests, len(contexts))
        values, decided = np.column_stack([favourites, contexts]).T, favourites >= 0
        if len(values) != len(self._values):
            self._numbers[:] = -1
            self._values = np.zeros((len(values), len(self._numbers)), np.int64)
        followers = np.count_nonzero(decided) - np.cumsum(decided)
        kept = decided & (followers < len(self._numbers))
        numbers = count - 1 - followers[kept]
        places = numbers % len(self._numbers)
        self._numbers[places], self._values[:, places] = numbers, values[:, kept]
        return np.asarray(followers)

    def kinds(self, numbers: Ints, share: float) -> tuple[Ints, Flags]:
        """Return each decision's narrowest kind, and [kinds, decisions]: which are of each."""
        places = numbers % len(self._numbers)
        is_noted = self._numbers[places] == numbers
        noted, kinds = np.flatnonzero(is_noted), np.zeros(len(numbers), np.int64)
        members = [is_noted[None] | (len(noted) < _ENOUGH_NOTED)]
        for trait, values in enumerate(self._values.take(places[noted], axis=1)):
            known, least = kinds.max() + 1, _TURNS / share if trait else 0.0
            order = np.lexsort((values, kinds[noted]))
            kinds[noted] = _divide(kinds[noted], values, order, least)
            members.append(kinds == np.arange(known, kinds.max() + 1)[:, None])
        return kinds, np.concatenate(members)


@kernel
def _favourites(contests: Contests, rows: int) -> Ints:
    """Each row's arm with the highest mean, or -1 if it had none."""
    favourites = np.full(rows, -1)
    for row in range(rows):
        best_odds = -1.0
        for cell in range(contests.bounds[row], contests.bounds[row + 1]):
            odds = contests.alphas[cell] / contests.betas[cell]
            if odds > best_odds:
                favourites[row], best_odds = contests.arms[cell], odds
    return favourites


@kernel
def _divide(kinds: Ints, values: Ints, order: Ints, least: float) -> Ints:
    """Return the kinds after one more trait. `order` sorts by kind, then value, then time."""
    divided, turns, newest = np.full(len(kinds), 0), np.full(len(kinds), 0), 0
    for i, kind in enumerate(kinds):
        divided[i], newest = kind, max(newest, kind)
    sizes, tally = np.full(newest + 1, 0), np.full(len(kinds), 0)
    for i, kind in enumerate(kinds):
        turns[i], sizes[kind] = sizes[kind], sizes[kind] + 1
    start = 0
    for stop in range(1, len(order) + 1):
        first, after = order[start], order[stop % len(order)]
        if stop == len(order) or kinds[after] != kinds[first] or values[after] != values[first]:
            group, start = order[start:stop], stop
            if len(group) >= least and _has_pattern(group, turns, sizes[kinds[first]], tally):
                newest += 1
                for i in group:
                    divided[i] = newest
    return divided


@inlined
def _has_pattern(group: Ints, turns: Ints, among: int, tally: Ints) -> bool:
    """Whether some gap between the group's turns is too common. `tally` is left at zero.

    At random, a share f of the turns has the gap g with chance p = f·(1 − f)^(g − 1). Against a
    frequency q in n gaps, Freeman and Tukey's χ² is 8n·(1 − √(pq) − √((1 − p)(1 − q))).
    """
    gaps, share, found = len(group) - 1, len(group) / among, False
    for i in range(gaps):
        tally[turns[group[i + 1]] - turns[group[i]]] += 1
    for i in range(gaps):
        gap = turns[group[i + 1]] - turns[group[i]]
        if tally[gap] > 1:
            p, q = share * (1 - share) ** (gap - 1), tally[gap] / gaps
            affinity = math.sqrt(p * q) + math.sqrt((1 - p) * (1 - q))
            found |= q > p and 8 * gaps * (1 - affinity) > _SURPRISE
        tally[gap] = 0
    return found
