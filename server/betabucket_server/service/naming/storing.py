"""Stores the text of features' values once they are common, so that an analysis can name them."""

import threading
from contextlib import suppress
from weakref import WeakKeyDictionary, ref

import numpy as np

from betabucket_server.journal.contract import StoreError
from betabucket_server.model.buckets import Features, Segments
from betabucket_server.model.format import events
from betabucket_server.model.format.events import CommonValues
from betabucket_server.model.state.bandit import Bandit
from betabucket_server.service.live import LiveBandit


class Namer:
    """Writes only when a value, or a context of such values, is first found common."""

    def __init__(self) -> None:
        # The state that each bandit had when it was last named, with its sequence and `sampled`.
        self._named_at: WeakKeyDictionary[LiveBandit, tuple[ref[Bandit], int, int]]
        self._named_at = WeakKeyDictionary()
        self._naming = threading.Lock()

    def name_common_values(self, live: LiveBandit) -> None:
        if isinstance(live.buckets, Segments) or live.store_down:
            return
        with self._naming, suppress(StoreError):  # The next round tries again.
            with live.state as (bandit, _):
                present = ref(bandit), bandit.now.sequence, live.sampled
            if present == (last := self._named_at.pop(live, None)):
                self._named_at[live] = present
                return
            if last is None or last[0]() is not bandit:  # A write failed, or a failover undid one.
                live.context_samples.look_again()
            find = _of_features if isinstance(live.buckets, Features) else _of_hash_buckets
            if (named := find(live, bandit)) != CommonValues():
                live.commit(events.Tick(live.now(), named))
            self._named_at[live] = present


def _of_features(live: LiveBandit, bandit: Bandit) -> CommonValues:
    assert bandit.features is not None
    current, named = bandit.features.sets.current, CommonValues()
    for name, slot in zip(current.buckets.names, current.slots, strict=False):
        recent = live.recent_values.of(name)
        with live.state:
            if unnamed := bandit.features.unnamed(slot, recent):
                named.texts[slot] = unnamed
    return named


def _of_hash_buckets(live: LiveBandit, bandit: Bandit) -> CommonValues:
    """A bucket waits for its first outcome, so that selects alone write nothing."""
    samples, stored, named = live.context_samples, bandit.contexts, CommonValues()
    with live.state:
        trials, values = float(bandit.arms.table["trials"].sum()), stored.values.copy()
    samples.find_common(trials, values)
    buckets = np.array(list(samples.unnamed), np.int64)
    with live.state:
        buckets = buckets[bandit.cells.grid.index.find(buckets) >= 0]
    for bucket in buckets.tolist():
        samples.unnamed.discard(bucket)
        if (contexts := stored.with_more(bucket, samples.storable(bucket))) != stored.of(bucket):
            named.contexts[bucket] = contexts
    return named
