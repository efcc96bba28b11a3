"""The cap's debts, now and at the latest decisions, over which a chance is averaged.

Given the debts of one moment, an arm in debt has no chance at all, and a log of such chances could
say nothing of it. So a request's chance is averaged over the debts that requests of its kind met
(`kinds.py`).
"""

from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.compiler import inlined, kernel
from betabucket_server.model.arrays.types import (
    NO_INTS,
    Codes,
    Flags,
    Floats,
    Int32s,
    Ints,
    Records,
    Words,
)
from betabucket_server.model.choosing.draws import scramble
from betabucket_server.model.choosing.probability.contests import Contests
from betabucket_server.model.choosing.probability.kinds import Traits

EVEN_DEBT = 3.0  # An arm is in debt, and passed over, while it owes more than this.
REMEMBERED = 2048  # decisions

# A decision under the cap: its arm, and that arm's `owed` and the cap's `paid` just before it.
CHARGE = np.dtype([("arm", "i8"), ("owed", "f8"), ("paid", "f8")])


class Debts(NamedTuple):
    """A *debtor* is an arm that was in debt at any of those decisions."""

    arms: Ints  # the debtors
    places: Ints  # by arm: its place in `arms`, or -1
    owed: Floats  # [debtors, decisions]; 0 where it was not in debt
    free: Floats  # [debtors, the distinct sets of them in debt]: 1 if it is not in the set
    kinds: Ints  # of the step's rows
    members: Flags  # [kinds, decisions]: which are of each kind
    shares: Floats  # [kinds, sets]: of the kind's decisions, that each set had


_EMPTY = np.empty((0, 0))
NO_DEBTS = Debts(NO_INTS, NO_INTS, _EMPTY, _EMPTY, NO_INTS, _EMPTY > 0, _EMPTY)


class Cap:
    """One process's account of who owes what. `quotas.py` charges it."""

    def __init__(self) -> None:
        self.paid, self.owed = np.zeros(1), np.zeros(0)
        self.charges, self.charged = np.zeros(REMEMBERED, CHARGE), np.zeros(1, np.int64)
        self._traits = Traits(REMEMBERED)

    def copy(self) -> "Cap":
        """With the same debts, and no past."""
        other = Cap()
        other.paid, other.owed = self.paid.copy(), self.owed.copy()
        return other

    def rebase(self) -> None:
        """Keep the sums small, and so exact enough."""
        if (paid := self.paid[0]) > 1e6:
            for sums in (self.owed, self.paid, self.charges["owed"], self.charges["paid"]):
                sums -= paid

    def recent_debts(self, contests: Contests, contexts: Ints | Codes, share: float) -> Debts:
        """For the step whose rows were charged last. `contexts` has their buckets or codes."""
        if share >= 1 or not (count := self.charged[0]):
            return NO_DEBTS
        followers = self._traits.note(count, contests, contexts)
        numbers = np.arange(count - 1, max(count - REMEMBERED, 0) - 1, -1)
        latest_first = self.charges.take(numbers % REMEMBERED)
        arms = np.flatnonzero(self.owed > latest_first["paid"][-1] + EVEN_DEBT)
        places = np.full(len(self.owed), -1)
        places[arms] = np.arange(len(arms))
        history, keys = _undo(latest_first, places, self.owed[arms])
        if not (ever := history.any(axis=1)).any():
            return NO_DEBTS
        places[arms] = np.where(ever, np.cumsum(ever) - 1, -1)
        _, firsts, sets = np.unique(keys, return_index=True, return_inverse=True)
        free = (history[ever].take(firsts, axis=1) == 0).astype(np.float64)
        kinds, members = self._traits.kinds(numbers, share)
        counts = np.array([np.bincount(sets, each, len(firsts)) for each in members])
        kinds, shares = kinds.take(followers, mode="clip"), counts / counts.sum(axis=1)[:, None]
        return Debts(arms[ever], places, history[ever], free, kinds, members, shares)


@kernel
def _undo(charges: Records, places: Ints, owed: Floats) -> tuple[Floats, Words]:
    """Go back through the charges. Returns `Debts.owed`, and a hash of each set in debt."""
    history, keys = np.zeros((len(owed), len(charges))), np.zeros(len(charges), np.uint64)
    waits = np.zeros(len(owed))  # Of two that owed the same, the one chosen sooner comes first.
    for i in range(len(charges)):
        charged = places[charges[i].arm]
        if charged >= 0:
            owed[charged], waits[charged] = charges[i].owed, -1e-7 * (i + 1)
        for debtor in range(len(owed)):
            in_debt = owed[debtor] > charges[i].paid + EVEN_DEBT
            history[debtor, i] = (owed[debtor] + waits[debtor]) * in_debt
            keys[i] = scramble(keys[i] + np.uint64(1 + in_debt))
    return history, keys


@inlined
def chance_as_least_in_debt(row: int, chosen: int, offered: Int32s, debts: Debts) -> float:
    """How often all the offered arms were in debt, and the chosen one least."""
    for arm in offered:
        if not len(debts.arms) or debts.places[arm] < 0:
            return 0.0
    wins, decisions = 0.0, 0
    for i, is_member in enumerate(debts.members[debts.kinds[row]]):
        own, ties = debts.owed[debts.places[chosen], i], 0
        is_least, decisions = is_member and own > 0, decisions + is_member
        for arm in offered:
            is_least &= own <= debts.owed[debts.places[arm], i]
            ties += own == debts.owed[debts.places[arm], i]
            if not is_least:
                break
        wins += 1 / ties if is_least else 0
    return float(wins / decisions)
