"""Merges concurrent single calls into batches.

A call that finds none in flight is sent at once, by its own caller. Calls that arrive meanwhile
queue, and a sender beside them sends the queue as one batch, again and again until it is empty.

A caller may be interrupted at any point, as by Ctrl-C. So a sender counts only from within its own
`try`, whose `finally` first takes it off, and a waiter that is left with no sender starts one.
"""

import copy
import math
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

_LOOK_AGAIN_AFTER = 0.25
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
        self._senders: set[object] = set()
        self._sent_at = self._spawned_at = -math.inf  # the latter only until that sender starts

    def ask(self, question: Question, timeout: float) -> Operation[Answer]:
        now, sender = time.monotonic(), object()
        waiter: _Waiter[Question, Answer] | None = None
        try:
            with self._lock:
                if self._senders or self._queue:
                    waiter = _Waiter(question, now + timeout, self._driver.new_signal())
                    self._queue.append(waiter)
                    self._add_sender_if_needed(now)
                else:
                    self._senders.add(sender)
                    self._sent_at = now
            if waiter is None:
                return (yield from self._alone(question, now + timeout))
            yield Wait(min(timeout, STALLED_AFTER), waiter.signal)
            if waiter.outcome is None and timeout > STALLED_AFTER:
                yield from self._wait_out_stall(waiter, now + STALLED_AFTER)
        except BaseException:
            if waiter is not None:
                self._give_up(waiter)
            raise
        finally:
            self._senders.discard(sender)
            if waiter is None:
                with self._lock:
                    self._add_sender_if_needed(time.monotonic())
        if waiter.outcome is None:
            self._give_up(waiter)
            raise self._timed_out()
        if isinstance(waiter.outcome, Exception):
            raise copy.copy(waiter.outcome)  # each caller gets a traceback of its own
        return waiter.outcome.rows[waiter.row]

    def _add_sender_if_needed(self, now: float) -> None:
        """The caller holds the lock."""
        if not self._queue or now - self._spawned_at < STALLED_AFTER:
            return
        stalled = now - self._sent_at >= STALLED_AFTER
        if not self._senders or (stalled and len(self._senders) < _MOST_SENDERS):
            self._spawned_at = now
            self._driver.spawn(self._send_queue())

    def _wait_out_stall(self, waiter: _Waiter[Question, Answer], due: float) -> Operation[None]:
        """A stall is otherwise noticed only when another call arrives, and none may."""
        while True:
            now = max(due, time.monotonic())  # a loop's timer may fire a little early
            with self._lock:
                if waiter.outcome is not None or now >= waiter.deadline:
                    return
                waiter.signal = self._driver.new_signal()
                self._add_sender_if_needed(now)
                due = min(waiter.deadline, now + _LOOK_AGAIN_AFTER)
            yield Wait(due - now, waiter.signal)

    def _send_queue(self) -> Operation[None]:
        sender = object()
        try:
            with self._lock:
                self._senders.add(sender)
                self._spawned_at = -math.inf
            while waiters := self._take_or_leave(sender):
                yield from self._send(waiters)
        finally:
            self._senders.discard(sender)

    def _take_or_leave(self, sender: object) -> list[_Waiter[Question, Answer]]:
        """The next to send. If there are none, the sender no longer counts, and must end."""
        with self._lock:
            waiters, self._queue = self._queue[:_MOST_MERGED], self._queue[_MOST_MERGED:]
            if waiters:
                self._sent_at = time.monotonic()
            else:
                self._senders.discard(sender)
        return waiters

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
