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
    take_back: Callable[[int], None] | None = None
    """What to do about a row whose caller has left."""


@dataclass(slots=True)
class _Ticket(Generic[Question, Answer]):
    question: Question
    deadline: float
    signal: Any
    outcome: Answers[Answer] | Exception | None = None
    row: int = 0
    left: bool = False

    def take_back(self) -> None:
        if isinstance(self.outcome, Answers) and self.outcome.take_back:
            self.outcome.take_back(self.row)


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
        self._queue: list[_Ticket[Question, Answer]] = []
        self._senders = 0
        self._sent_at = 0.0

    def ask(self, question: Question, timeout: float) -> Operation[Answer]:
        now = time.monotonic()
        ticket: _Ticket[Question, Answer] | None = None
        with self._lock:
            if self._senders:
                ticket = _Ticket(question, now + timeout, self._driver.new_signal())
                self._queue.append(ticket)
                stalled = self._enlist_if_stalled(now)
            else:
                self._senders, self._sent_at = 1, now

        if ticket is None:
            try:
                return (yield from self._alone(question, now + timeout))
            finally:
                if self._keep_sending():
                    self._driver.spawn(self._send_queue())
        if stalled:
            self._driver.spawn(self._send_queue())

        try:
            yield Wait(min(timeout, STALLED_AFTER), ticket.signal)
            if ticket.outcome is None and timeout > STALLED_AFTER:
                yield from self._wait_out_stall(ticket, now + STALLED_AFTER)
        except GeneratorExit:
            self._leave(ticket)
            raise
        if ticket.outcome is None:
            self._leave(ticket)
            raise self._timed_out()
        if isinstance(ticket.outcome, Exception):
            raise copy.copy(ticket.outcome)  # each caller gets a traceback of its own
        return ticket.outcome.rows[ticket.row]

    def _enlist_if_stalled(self, now: float) -> bool:
        """Whether the caller, who holds the lock, is to start another sender."""
        stalled = now - self._sent_at >= STALLED_AFTER and self._senders < _MOST_SENDERS
        if stalled:
            self._senders += 1
            self._sent_at = now
        return stalled

    def _wait_out_stall(self, ticket: _Ticket[Question, Answer], due: float) -> Operation[None]:
        """No later call may come to notice the stall, so one that has waited looks for itself."""
        with self._lock:
            if ticket.outcome is not None:
                return
            ticket.signal = self._driver.new_signal()
            now = max(due, time.monotonic())  # a loop's timer may fire a little early
            stalled = bool(self._queue) and self._enlist_if_stalled(now)
        if stalled:
            self._driver.spawn(self._send_queue())
        yield Wait(max(0, ticket.deadline - now), ticket.signal)

    def _keep_sending(self) -> bool:
        """Whether there is a queue. If not, the sender that asks has resigned."""
        with self._lock:
            if not self._queue:
                self._senders -= 1
            return bool(self._queue)

    def _send_queue(self) -> Operation[None]:
        try:
            while self._keep_sending():
                with self._lock:
                    tickets, self._queue = self._queue[:_MOST_MERGED], self._queue[_MOST_MERGED:]
                    self._sent_at = time.monotonic()
                yield from self._send(tickets)
        except GeneratorExit:
            with self._lock:
                self._senders -= 1
            raise

    def _send(self, tickets: list[_Ticket[Question, Answer]]) -> Operation[None]:
        tickets = [ticket for ticket in tickets if not ticket.left]
        if not tickets:
            return
        deadline = max(ticket.deadline for ticket in tickets)
        outcome: Answers[Answer] | Exception
        try:
            outcome = yield from self._together([ticket.question for ticket in tickets], deadline)
        except Exception as error:
            outcome = error
        if isinstance(outcome, InvalidRequestError | LimitExceededError) and len(tickets) > 1:
            for group in _isolate(len(tickets), outcome.rows):
                yield from self._send([tickets[row] for row in group])
        else:
            self._settle(tickets, outcome)

    def _settle(
        self, tickets: list[_Ticket[Question, Answer]], outcome: Answers[Answer] | Exception
    ) -> None:
        with self._lock:
            for row, ticket in enumerate(tickets):
                ticket.row, ticket.outcome = row, outcome
                if ticket.left:
                    ticket.take_back()
                else:
                    self._driver.give(ticket.signal)

    def _leave(self, ticket: _Ticket[Question, Answer]) -> None:
        with self._lock:
            ticket.left = True
            ticket.take_back()  # in case the answer has just come


def _isolate(count: int, blamed: list[int]) -> list[Sequence[int]]:
    """Smaller groups of a refused batch's rows, so that each bad row ends up with its own error."""
    innocent = sorted(set(range(count)).difference(blamed))
    if len(innocent) == count:
        return [range(count // 2), range(count // 2, count)]
    return [innocent, *([row] for row in sorted(set(range(count)).intersection(blamed)))]
