"""Updates for callers that cannot wait on one."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from itertools import compress
from operator import itemgetter
from typing import NamedTuple, Self, TypeAlias

from betabucket._operations.handle import Handle
from betabucket._operations.updating import reward_of, send_rewards, time_of
from betabucket._transport import exits
from betabucket._transport.outbox import Outbox, close_every_outbox
from betabucket._wire import scalars
from betabucket._wire.values import next_times, total_of
from betabucket.errors import BufferFullError, LimitExceededError, UnavailableError
from betabucket.updates import UpdateStatus

DEFAULT_CAPACITY = 100_000
_PLAIN_NUMBERS = (int, float, bool)

_log = logging.getLogger("betabucket")


class _Reward(NamedTuple):
    id: str
    reward: float
    occurred_at: float


class BufferedUpdate(_Reward):
    """It unpacks as (id, reward, occurred_at). The total, which few have, is read by name."""

    value: float | None = None


# The same, and whether the time is only when it was taken. A plain tuple is quicker to make.
_Row: TypeAlias = tuple[str, float, float, float | None, bool]
OnDrop: TypeAlias = Callable[[list[BufferedUpdate], Exception], object]


class BufferBase:
    """What the buffers of both clients share: all but the waiting."""

    def __init__(self, bandit: Handle, capacity: int, on_drop: OnDrop | None) -> None:
        self._name = bandit.name
        self._session = bandit.session
        self._on_drop = on_drop
        self._lock = threading.RLock()  # a signal's handler may close the buffer
        self._counts: Counter[UpdateStatus] = Counter()
        self._dropped = 0
        self._outbox = Outbox(
            self._send,
            self._drop,
            capacity=scalars.whole(capacity, "capacity", least=1),
            grace=self._session.background.timeout,
        )
        self._session.buffers.add(self._outbox)
        exits.before_worker_ends(close_every_outbox)

    def update(
        self,
        id: str | None,
        reward: float,
        *,
        value: float | None = None,
        occurred_at: scalars.Moment | None = None,
    ) -> None:
        """Take an update without waiting, and note its time. It may raise `BufferFullError`."""
        # The usual arguments are checked here, which saves half of the time.
        if type(id) is not str or not id.isascii():
            id = scalars.text(id, "id")
        if type(reward) not in _PLAIN_NUMBERS or not 0 <= reward <= 1:
            reward = reward_of(reward)
        if value is not None:
            value = total_of(value, reward)
        if occurred_at is not None and (at := time_of(occurred_at)):
            update = id, reward, at, value, False
        else:
            update = id, reward, time.time() if value is None else next_times(1)[0], value, True
        if not id:
            self._count(Counter([UpdateStatus.UNKNOWN]))
        elif not self._outbox.put(update):
            raise BufferFullError(f"{self.pending:,} updates are waiting; this one was not taken")

    @property
    def pending(self) -> int:
        """How many updates the server has yet to acknowledge."""
        return len(self._outbox)

    @property
    def counts(self) -> Counter[UpdateStatus]:
        """How many updates have had each status."""
        with self._lock:
            return self._counts.copy()

    @property
    def dropped(self) -> int:
        """How many updates were given up: refused by the server, or unsent on closing."""
        return self._dropped

    def _flush(self, timeout: scalars.Duration | None) -> None:
        allowed = self._session.background.timeout if timeout is None else timeout
        if not self._outbox.flush(scalars.time_allowed(allowed)):
            raise UnavailableError(f"{self.pending:,} updates are still waiting for the server")

    def _send(self, updates: list[_Row]) -> None:
        # `zip(*updates)` would make an iterator of every row, for the garbage collector to visit.
        ids, rewards, times, values, stamped = (list(map(itemgetter(i), updates)) for i in range(5))
        totals = None if values.count(None) == len(values) else values
        sending = send_rewards(
            self._session.background, self._name, ids, rewards, times, stamped, totals
        )
        batch = self._session.background_driver.run(sending)
        self._count(counts := batch.counts)
        if counts[UpdateStatus.OVER_LIMIT]:
            refused = compress(
                updates, (each == UpdateStatus.OVER_LIMIT for each in batch.statuses)
            )
            self._drop(list(refused), LimitExceededError("the bandit is at its limit on cells"))

    def _count(self, statuses: Counter[UpdateStatus]) -> None:
        with self._lock:
            self._counts += statuses

    def _drop(self, rows: list[_Row], error: Exception) -> None:
        updates = []
        for id, reward, at, value, _ in rows:
            updates.append(update := BufferedUpdate(id, float(reward), at))
            update.value = value
        with self._lock:
            self._dropped += len(updates)
        _log.error("dropped %d buffered updates of %s: %s", len(updates), self._name, error)
        if self._on_drop:
            try:
                self._on_drop(updates, error)
            except Exception:
                _log.exception("on_drop failed")


class UpdateBuffer(BufferBase):
    """Sends updates from a thread, in batches, and keeps them through an outage."""

    def flush(self, timeout: scalars.Duration | None = None) -> None:
        """Wait for the updates taken so far. On `UnavailableError` they are still kept."""
        self._flush(timeout)

    def close(self) -> None:
        """Flush, and drop what cannot be sent in time. Closing the client, or exiting, does too."""
        self._outbox.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
