"""Keeps the tally that the audit trusts: an update is in it only if the server said so."""

import threading
import time
from collections import deque
from itertools import compress
from typing import NamedTuple

from betabucket import UpdateStatus
from betabucket_cli.load.measures import Cell, Tally
from betabucket_cli.load.wire import CallFailed, Wire

# Every decision is reported with one reward, so DUPLICATE means that an earlier attempt counted.
COUNTED = frozenset({UpdateStatus.APPLIED, UpdateStatus.DUPLICATE})

_MOST_UNANSWERED = 1_000_000
_ROWS_RESENT_TOGETHER = 1000
_SECONDS_BETWEEN_TRIES = 0.1


class Updates(NamedTuple):
    cells: list[Cell]
    ids: list[str]
    rewards: list[float]


class Acknowledgements:
    """An update that had no answer is sent again, from a thread of its own, until it has one."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._tally = Tally()
        self._lock = threading.Lock()
        self._unanswered: deque[tuple[Cell, str, float]] = deque()
        self._give_up_at: float | None = None
        self._resender = threading.Thread(target=self._resend_until_closed, daemon=True)
        self._resender.start()

    @property
    def full(self) -> bool:
        """Whether to send no new updates, so that a server that answers none cannot fill memory."""
        return len(self._unanswered) > _MOST_UNANSWERED

    def answered(self, updates: Updates, statuses: list[UpdateStatus]) -> None:
        counted = list(map(COUNTED.__contains__, statuses))
        clicked = compress(updates.rewards, counted)
        cells = list(compress(updates.cells, counted))
        with self._lock:
            self._tally.trials.update(cells)
            self._tally.successes.update(compress(cells, clicked))

    def unanswered(self, updates: Updates) -> None:
        self._unanswered.extend(zip(*updates, strict=True))

    def close(self, patience: float) -> Tally:
        """Wait up to `patience` seconds for every update to be answered."""
        self._give_up_at = time.monotonic() + patience
        self._resender.join()
        self._tally.unresolved = len(self._unanswered)
        return self._tally

    def _resend_until_closed(self) -> None:
        while self._give_up_at is None or self._unanswered:
            if self._unanswered and self._resend_some():
                continue
            if self._give_up_at is not None and time.monotonic() > self._give_up_at:
                return
            time.sleep(_SECONDS_BETWEEN_TRIES)

    def _resend_some(self) -> bool:
        count = min(len(self._unanswered), _ROWS_RESENT_TOGETHER)
        rows = [self._unanswered.popleft() for _ in range(count)]
        updates = Updates._make(map(list, zip(*rows, strict=True)))
        try:
            self.answered(updates, self._wire.update(updates.ids, updates.rewards))
        except CallFailed:  # even if this attempt was refused, the first may have counted
            self.unanswered(updates)
            return False
        self._tally.resent += count
        return True
