"""Stores the text of features' values once they are common, so that an analysis can name them."""

from contextlib import suppress

from betabucket_server.journal.contract import StoreError
from betabucket_server.model.format import events
from betabucket_server.service.live import LiveBandit


def name_common_values(live: LiveBandit) -> None:
    with live.state as (bandit, _):
        if (features := bandit.features) is None:
            return
        current = features.current
    texts = {}
    for name, slot in zip(current.buckets.names, current.slots, strict=False):
        recent = live.recent_values.of(name)
        with live.state:
            if unnamed := features.unnamed(slot, recent):
                texts[slot] = unnamed
    if texts and not live.store_down:
        with suppress(StoreError):  # The next change of the bandit brings another try.
            live.commit(events.ValuesNamed(live.now(), texts))
