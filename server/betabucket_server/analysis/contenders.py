"""Which arms compete in a bucket: those tried there, and the untried that may be on offer."""

import numpy as np

from betabucket_server.model.arrays.types import Flags, Ints
from betabucket_server.model.state.planes import TRIALS
from betabucket_server.service.view import BanditView, Block

# Thompson sampling would have tried an arm by the time that a bucket has this many trials, and
# this many for each arm that it did try. One that it has not is taken not to be on offer there,
# unless it has been tried nowhere.
_WELL_TRIED, _WELL_TRIED_PER_ARM = 500, 100
_ARM_BITS = 24


def count_contenders(view: BanditView, block: Block) -> Ints:
    """How many arms each bucket compares, at most."""
    tried, pool = block.sums(view.active[block.arms]).astype(np.int64), len(view.pool)
    return np.where(_well_tried(block), np.minimum(tried + len(view.untried), pool), pool)


def with_untried(view: BanditView, block: Block, every_arm: bool = False) -> tuple[Block, Flags]:
    """Add the arms that compete at their prior, and say which cells are compared."""
    well_tried, buckets = _well_tried(block), np.arange(len(block.keys))
    had = block.owners << _ARM_BITS | block.arms
    added = [(buckets[well_tried], view.untried), (buckets[~well_tried], view.pool)]
    if every_arm:
        added.append((buckets, np.flatnonzero(view.exists)))
    codes = np.concatenate(
        [had, *((to[:, None] << _ARM_BITS | arms).ravel() for to, arms in added)]
    )
    codes.sort()
    codes = codes[np.diff(codes, prepend=-1) > 0]
    values, evidence = (
        np.zeros((len(each), len(codes))) for each in (block.values, block.evidence)
    )
    places = np.searchsorted(codes, had)
    values[:, places], evidence[:, places] = block.values, block.evidence
    whole = Block(block.keys, codes >> _ARM_BITS, codes & (2**_ARM_BITS - 1), values, evidence)
    on_offer = whole.has_data() | ~well_tried[whole.owners] | (view.arms["trials"][whole.arms] == 0)
    return whole, view.active[whole.arms] & on_offer


def _well_tried(block: Block) -> Flags:
    needed = np.maximum(_WELL_TRIED_PER_ARM * block.sums(block.has_data()), _WELL_TRIED)
    return np.asarray(block.sums(block.values[TRIALS]) >= needed)
