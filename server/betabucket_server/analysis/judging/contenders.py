"""Which arms compete in a bucket: those tried there, and the untried that may be on offer.

Where two arms are known, a newcomer that has hardly been tried is left out. Its prior would make
it the likeliest leader, and hide what is known of the others.
"""

import numpy as np

from betabucket_server.model.arrays.types import Flags, Ints
from betabucket_server.model.state.counts.periods import LAGS
from betabucket_server.model.state.counts.planes import SUCCESSES, TRIALS
from betabucket_server.service.views.view import BanditView, Block

TRIALS_PER_ARM = 10  # With fewer, or under one of the rarer outcome, an arm is hardly tried.
# Thompson sampling would have tried an arm by the time that a bucket has this many trials, and
# this many for each arm that it did try. One that it has not is taken not to be on offer there,
# unless it has been tried nowhere.
_WELL_TRIED, _WELL_TRIED_PER_ARM = 500, 100
_ARM_BITS = 24


class Contenders:
    def __init__(self, view: BanditView, block: Block) -> None:
        self._view, self._block = view, block
        arms, first_shown = view.arms, view.arms["first_shown_at"]
        # The rewards of an arm that was first shown so lately are mostly still to come.
        unripe = np.isfinite(first_shown) & (first_shown > view.now - LAGS * view.lag)
        joined = arms["added_at"] > first_shown[view.exists].min(initial=np.inf)
        if view.description.settings.prior.learned:  # What it did elsewhere counts here too.
            joined &= arms["successes"] < 1
        newcomers = joined | unripe | (arms["trials"] < TRIALS_PER_ARM)

        trials, successes = block.values[TRIALS], block.values[SUCCESSES]
        totals, active = block.sums(trials), view.active[block.arms]
        rates = block.sums(successes) / np.maximum(totals, 1)
        expected = trials * np.minimum(rates, 1 - rates)[block.owners]
        rarer = np.maximum(expected, np.minimum(successes, trials - successes))
        known = (trials >= TRIALS_PER_ARM) & (rarer >= 1) & ~unripe[block.arms]
        known_arms = block.sums(active & known)
        two_known = known_arms >= 2
        too_new = ~known & newcomers[block.arms] & two_known[block.owners]
        too_new |= unripe[block.arms] & (known_arms > 0)[block.owners]
        self.compared = active & ~too_new  # of the block's cells

        needed = np.maximum(_WELL_TRIED_PER_ARM * block.sums(block.has_data()), _WELL_TRIED)
        well_tried = totals >= needed
        # Some buckets, and the arms that compete in them even with no data there.
        self._on_offer = (
            (well_tried & ~two_known, view.active & (arms["trials"] == 0)),
            (~well_tried & ~two_known, view.active),
            (~well_tried & two_known, view.active & ~newcomers),
        )

    def counts(self) -> Ints:
        """How many arms each bucket compares."""
        block = self._block
        counts = block.sums(self.compared)
        for buckets, arms in self._on_offer:
            if buckets.any():
                counts += buckets * (np.count_nonzero(arms) - block.sums(arms[block.arms]))
        return counts.astype(np.int64)

    def with_untried(self, every_arm: bool = False) -> tuple[Block, Flags]:
        """Add the arms that compete at their prior, and say which cells are compared."""
        block = self._block
        had = block.owners << _ARM_BITS | block.arms
        offered = np.concatenate([_codes(*each) for each in self._on_offer])
        shown = _codes(np.full(len(block.keys), every_arm), self._view.exists)
        codes = np.concatenate([had, offered, shown])
        codes.sort()
        codes = codes[np.diff(codes, prepend=-1) > 0]
        if len(codes) == len(had):
            return block, self.compared
        values, evidence = (np.zeros((len(x), len(codes))) for x in (block.values, block.evidence))
        places, compared = np.searchsorted(codes, had), np.zeros(len(codes), np.bool_)
        compared[np.searchsorted(codes, offered)] = True
        values[:, places], evidence[:, places] = block.values, block.evidence
        compared[places] = self.compared
        owners, arms = codes >> _ARM_BITS, codes & (2**_ARM_BITS - 1)
        return Block(block.keys, owners, arms, values, evidence), compared


def too_new_arms(view: BanditView) -> Flags:
    """The active arms that are left out even with all buckets taken as one."""
    block, compared = Contenders(view, view.pooled()).with_untried()
    too_new = view.active.copy()
    too_new[block.arms[compared]] = False
    return too_new


def _codes(buckets: Flags, arms: Flags) -> Ints:
    return (np.flatnonzero(buckets)[:, None] << _ARM_BITS | np.flatnonzero(arms)).ravel()
