"""Merges concurrent single calls into batches.

A call that finds none in flight is sent at once, by its own caller. Calls that arrive meanwhile
queue, and a sender beside them sends the queue as one batch, again and again until it is empty.
"""

import copy
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from betabucket._transport.steps import Driver, Operation, Wait
from betabucket.errors import InvalidRequestError, LimitExceededError

Question = TypeVar("Question")
Answer = TypeVar("Answer")

STALLED_AFTER = 0.1
"""Seconds after which the queue stops waiting for the call in flight, and gets another sender."""

_MOST_SENDERS = 8
_MOST_MERGED = 1000


class Answers(NamedTuple, Generic[Answer]):
    rows: Sequence[Answer]
    withdraw: Callable[[int], None] | None = None
    """Called with each row whose caller timed out or was cancelled."""


@dataclass(slots=True)
class _Waiter(Generic[Question, Answer]):
    question: Question
    deadline: float
    signal: Any
    outcome: Answers[Answer] | Exception | None = None
    row: int = 0
    gave_up: bool = False

    def withdraw(self) -> None:
        if isinstance(self.outcome, Answers) and self.outcome.withdraw:
            self.outcome.withdraw(self.row)


class Merger(Generic[Question, Answer]):
    """`alone` and `together` send one question and many, by a deadline."""

    def __init__(
        self,
        driver: Driver,
        alone: Callable[[Question, float], Operation[Answer]],
        together: Callable[[list[Question], float], Operation[Answers[Answer]]],
        timed_out: Callable[[], Exception],
    ) -> None:
        self._driver = driver
        self._alone = alone
        self._together = together
        self._timed_out = timed_out
        self._lock = threading.Lock()
        self._queue: list[_Waiter[Question, Answer]] = []
        self._senders = 0
        self._sent_at = 0.0

    def ask(self, question: Question, timeout: float) -> Operation[Answer]:
        now = time.monotonic()
        waiter: _Waiter[Question, Answer] | None = None
        with self._lock:
            if self._senders:
                waiter = _Waiter(question, now + timeout, self._driver.new_signal())
                self._queue.append(waiter)
                self._add_sender_if_stalled(now)
            else:
                self._senders, self._sent_at = 1, now

        if waiter is None:
            try:
                return (yield from self._alone(question, now + timeout))
            finally:
                if self._keep_sending():
                    self._driver.spawn(self._send_queue())

        try:
            yield Wait(min(timeout, STALLED_AFTER), waiter.signal)
            if waiter.outcome is None and timeout > STALLED_AFTER:
                yield from self._wait_out_stall(waiter, now + STALLED_AFTER)
        except GeneratorExit:
            self._give_up(waiter)
            raise
        if waiter.outcome is None:
            self._give_up(waiter)
            raise self._timed_out()
        if isinstance(waiter.outcome, Exception):
            raise copy.copy(waiter.outcome)  # each caller gets a traceback of its own
        return waiter.outcome.rows[waiter.row]

    def _add_sender_if_stalled(self, now: float) -> None:
        """The caller holds the lock."""
        if self._queue and now - self._sent_at >= STALLED_AFTER and self._senders < _MOST_SENDERS:
            self._senders += 1
            self._sent_at = now
            self._driver.spawn(self._send_queue())

    def _wait_out_stall(self, waiter: _Waiter[Question, Answer], due: float) -> Operation[None]:
        """A stall is otherwise noticed only when another call arrives, and none may."""
        with self._lock:
            if waiter.outcome is not None:
                return
            waiter.signal = self._driver.new_signal()
            now = max(due, time.monotonic())  # a loop's timer may fire a little early
            self._add_sender_if_stalled(now)
        yield Wait(max(0, waiter.deadline - now), waiter.signal)

    def _keep_sending(self) -> bool:
        """Whether there is a queue. If not, the sender that asks is no longer counted, and ends."""
        with self._lock:
            if not self._queue:
                self._senders -= 1
            return bool(self._queue)

    def _send_queue(self) -> Operation[None]:
        try:
            while self._keep_sending():
                with self._lock:
                    waiters, self._queue = self._queue[:_MOST_MERGED], self._queue[_MOST_MERGED:]
                    self._sent_at = time.monotonic()
                yield from self._send(waiters)
        except GeneratorExit:
            with self._lock:
                self._senders -= 1
            raise

    def _send(self, waiters: list[_Waiter[Question, Answer]]) -> Operation[None]:
        waiters = [waiter for waiter in waiters if not waiter.gave_up]
        if not waiters:
            return
        deadline = max(waiter.deadline for waiter in waiters)
        outcome: Answers[Answer] | Exception
        try:
            outcome = yield from self._together([waiter.question for waiter in waiters], deadline)
        except Exception as error:
            outcome = error
        if isinstance(outcome, InvalidRequestError | LimitExceededError) and len(waiters) > 1:
            for group in _isolate(len(waiters), outcome.rows):
                yield from self._send([waiters[row] for row in group])
        else:
            self._deliver(waiters, outcome)

    def _deliver(
        self, waiters: list[_Waiter[Question, Answer]], outcome: Answers[Answer] | Exception
    ) -> None:
        with self._lock:
            for row, waiter in enumerate(waiters):
                waiter.row, waiter.outcome = row, outcome
                if waiter.gave_up:
                    waiter.withdraw()
                else:
                    self._driver.give(waiter.signal)

    def _give_up(self, waiter: _Waiter[Question, Answer]) -> None:
        with self._lock:
            waiter.gave_up = True
            waiter.withdraw()  # in case the answer has just come


def _isolate(count: int, bad_rows: list[int]) -> list[Sequence[int]]:
    """Smaller groups of a refused batch's rows, so that each bad row ends up with its own error."""
    bad = set(range(count)).intersection(bad_rows)
    if not bad:
        return [range(count // 2), range(count // 2, count)]
    return [[row for row in range(count) if row not in bad], *([row] for row in sorted(bad))]
