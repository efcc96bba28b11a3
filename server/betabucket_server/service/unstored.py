"""A live bandit that stores nothing, for the simulator and for warming up."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from betabucket_server.journal.contract import Entry, Journal, Position, Snapshot
from betabucket_server.model.buckets import Buckets
from betabucket_server.model.format.snapshots import Definition
from betabucket_server.model.settings import Settings
from betabucket_server.model.state import saving
from betabucket_server.model.state.configuring import suited_to
from betabucket_server.service.journaling.clock import Clock
from betabucket_server.service.live import LiveBandit, new_tag


class _NoJournal:
    """Numbers the entries and drops them. Its bandit must take no snapshot."""

    shared = False

    def __init__(self, parts: dict[str, bytes]) -> None:
        self._parts = parts

    def load(self) -> Snapshot:
        return Snapshot(Position(0, 0), self._parts)

    def read(self, after: Position) -> list[Entry]:
        return []

    def confirm(self, position: Position) -> None:
        pass

    def append(self, after: Position, payloads: Sequence[bytes]) -> list[Entry]:
        numbered = enumerate(payloads, after.sequence + 1)
        return [Entry(Position(sequence, 0), payload) for sequence, payload in numbered]

    def require_version(self, version: int) -> None:
        pass


def unstored_bandit(
    arms: Sequence[str],
    buckets: Buckets,
    settings: Settings,
    clock: Callable[[], float],
    random: np.random.Generator,
) -> LiveBandit:
    """With no upkeep: its owner calls `tick_if_due` and `refit`."""
    secret = random.integers(2**64, size=2, dtype=np.uint64)
    definition = Definition(
        buckets, suited_to(buckets, settings), clock(), secret, salt=0, knows_places=True
    )
    bandit = saving.create(definition, arms, new_tag())
    journal = cast(Journal, _NoJournal(dict(saving.capture(bandit).encoded())))
    return LiveBandit("unstored", journal, Clock(clock), random, context_samples=False)
