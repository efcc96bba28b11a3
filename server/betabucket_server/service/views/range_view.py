"""A bandit as it would be if it had had only the outcomes of one range of time, with no decay.

The bins of that time are learned anew, oldest first, as timed history is. So they are divided into
periods, and the arms compared, just as those of the bandit's whole life are.
"""

from collections.abc import Callable

import numpy as np

from betabucket_server.model.arrays.extents import LENGTH
from betabucket_server.model.arrays.types import NO_INTS, Floats, Ints
from betabucket_server.model.buckets import Features
from betabucket_server.model.errors import Invalid
from betabucket_server.model.state.counts.cells import keys_of
from betabucket_server.model.state.counts.planes import TALLY_KEY, TRIALS, WEIGHED_TRIALS
from betabucket_server.model.state.counts.weighed_grid import WeighedGrid
from betabucket_server.model.state.prior.shared_evidence import outcomes_of
from betabucket_server.model.state.timeline.bins import MINUTE, Ladder
from betabucket_server.model.state.timeline.history import UPDATES
from betabucket_server.model.state.timeline.timed_counts import Counts, learned
from betabucket_server.service.columns import Contexts
from betabucket_server.service.live import LiveBandit
from betabucket_server.service.views.past import Past, copy_bins
from betabucket_server.service.views.time_range import TimeRange
from betabucket_server.service.views.view import BanditView, Block


class RangeView(BanditView):
    """Its pool is the arms that had trials then, whatever has become of them."""

    def __init__(
        self, live: LiveBandit, since: float | None, until: float | None, rest: Callable[[], None]
    ) -> None:
        super().__init__(live)
        asked, history = TimeRange.asked(since, until, self.now), self._bandit.history
        self._past = past = super().past(rest)
        ladder, by_bucket = copy_bins(
            self._guard, history, history.by_bucket.bins, self._open_minute, rest
        )
        of_values = self.values.history(rest)[0].halvings if self.values.decide else 0
        ladder = Ladder(ladder.present, max(ladder.halvings, past.ladder.halvings, of_values))
        filled = np.unique(np.concatenate([past.counts.times, by_bucket.times]))
        start, end = asked.widened(ladder, filled).known(ladder, history.whole_since)
        self.starts_at_upgrade = bool(history.whole_since) and start > asked.since
        filled = filled[(filled >= start) & (filled < end)]
        if not start:  # It begins with its first outcome.
            start = ladder.starts(filled).min(initial=int(min(end, self.now)))
        self.time_range = TimeRange(start, max(min(end, self.now), start))
        self.resolution = ladder.widths(filled).max(initial=MINUTE)

        past.counts = past.counts.only(np.isin(past.counts.times, filled))
        self._take_arms(past, rest)
        self._take_buckets(by_bucket.only(np.isin(by_bucket.times, filled)), rest)
        if self.values.decide:
            self.values.confine(start, end, rest)
        self._lifetime_age, self.age = self.age, 0.0

    def _open_minute(self) -> Counts:
        by_bucket, start = self._bandit.history.by_bucket, self._bandit.history.start
        self._followed = by_bucket.chosen(start)
        return by_bucket.gains(self._followed.buckets, start)

    def _take_arms(self, past: Past, rest: Callable[[], None]) -> None:
        counts, arms = past.counts.only(past.counts.columns < len(self.arms)), self.arms
        trials, successes = (np.bincount(counts.columns, each, len(arms)) for each in counts.values)
        arms["trials"], arms["pending"] = np.maximum(trials, 0), 0
        arms["successes"] = np.clip(successes, 0, arms["trials"])
        since, until = self.time_range
        shown_at = arms["first_shown_at"]
        shown_at[(shown_at < since) | (shown_at > until)] = np.inf
        self.active = self.exists & (arms["trials"] > 0)
        self.pool, self.lag = np.flatnonzero(self.active), 0.0
        self.updates = {
            each: int(past.series(UPDATES + each).trials.sum()) for each in self.updates
        }
        self._pooled = learned(counts, rest)

    def _take_buckets(self, counts: Counts, rest: Callable[[], None]) -> None:
        self._kept = self._followed.buckets[self._followed.since <= self.time_range.since]
        with self._guard:
            grid = self._bandit.cells.grid
            cells = grid.extents[grid.rows_of(keys_of(self._kept)), LENGTH].sum()
            is_all = self._bandit.history.by_bucket.follows_all or cells == grid.size
        # With Features every context is in one bucket, where an arm's rate is its audience's too.
        self.has_features = isinstance(self.description.buckets, Features)
        self.has_every_tally, self.has_every_bucket = is_all, is_all and not self.has_features
        wanted = np.isin(counts.items % TALLY_KEY, self._kept)
        if self.has_features:
            wanted &= counts.items >= TALLY_KEY
        self._cells = learned(counts.only(wanted), rest)

    def _read(self, cells: WeighedGrid, keys: Ints, age: float) -> Block:
        """A bucket whose whole life is in the range has its own periods, finer than bins."""
        lifetime = self._bandit.cells if cells is self._cells else self._bandit.cells.pooled
        block, whole = (
            super()._read(cells, keys, age),
            super()._read(lifetime, keys, self._lifetime_age),
        )
        is_whole = whole.sums(whole.values[WEIGHED_TRIALS]) == block.sums(block.values[TRIALS])
        own = is_whole[whole.owners] & (whole.values[TRIALS] > 0)
        binned = is_whole[block.owners] & (block.values[TRIALS] > 0)
        if np.array_equal(whole.arms[own], block.arms[binned]):
            block.evidence[:, binned] = whole.evidence[:, own]
        return block

    def bucket_keys(self) -> tuple[Ints, Ints]:
        keys, tallied = super().bucket_keys()
        if self.has_features:
            return NO_INTS, tallied
        return keys if self.has_every_bucket else np.intersect1d(keys, self._kept), tallied

    def bucket_of(self, context: Contexts) -> int:
        advice = "leave out the context, or since and until"
        if self.has_features:
            raise Invalid(
                "context", f"with Features no counts are kept by value and time; {advice}"
            )
        if (bucket := super().bucket_of(context)) not in self._kept and not self.has_every_bucket:
            text = "counts by time are kept only for the busiest buckets, and not for this one then"
            raise Invalid("context", f"{text}; {advice}")
        return bucket

    def posteriors(self, block: Block) -> Floats:
        """A learned prior holds other times' outcomes. One that is worth a single reward or miss,
        at the bucket's rate in this time, takes its place.
        """
        if not self.description.settings.prior.learned:
            return super().posteriors(block)
        trials, successes = (block.sums(each)[block.owners] for each in block.evidence[:2])
        rates = (successes + 1) / (trials + 2)
        shapes = np.array([rates, 1 - rates]) / np.minimum(rates, 1 - rates)
        return np.asarray(np.array([shapes, shapes]) + outcomes_of(block.evidence))

    def past(self, rest: Callable[[], None]) -> Past:
        return self._past
