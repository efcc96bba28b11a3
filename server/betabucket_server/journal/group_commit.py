"""Lets concurrent writers share one slow flush."""

import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Ticket(Generic[Item, Result]):
    __slots__ = ("finished", "item", "outcome", "woken")
    outcome: Result | BaseException

    def __init__(self, item: Item) -> None:
        self.item = item
        self.finished = False
        self.woken = threading.Lock()
        self.woken.acquire()


class GroupCommit(Generic[Item, Result]):
    """A lone item is flushed at once. Those that arrive during a flush go together in the next.

    `flush` runs on a submitter's thread, one call at a time, and gives an outcome for each item.
    An outcome that is an exception is raised to its submitter; one that `flush` raises, to all.
    """

    def __init__(self, flush: Callable[[list[Item]], Sequence[Result | Exception]]) -> None:
        self._flush = flush
        self._lock = threading.Lock()
        self._waiting: list[_Ticket[Item, Result]] = []
        self._flushing = False

    def submit(self, item: Item) -> Result:
        ticket: _Ticket[Item, Result] = _Ticket(item)
        with self._lock:
            self._waiting.append(ticket)
            must_wait, self._flushing = self._flushing, True
        if must_wait:
            ticket.woken.acquire()
        if not ticket.finished:  # No flush took this item, so this thread runs the next.
            self._flush_waiting()
        if isinstance(ticket.outcome, BaseException):
            raise ticket.outcome
        return ticket.outcome

    def _flush_waiting(self) -> None:
        with self._lock:
            group, self._waiting = self._waiting, []
        outcomes: Sequence[Result | BaseException]
        try:
            outcomes = self._flush([ticket.item for ticket in group])
        except BaseException as error:
            outcomes = [error] * len(group)
        for ticket, outcome in zip(group, outcomes, strict=True):
            ticket.outcome, ticket.finished = outcome, True
            ticket.woken.release()
        with self._lock:
            if self._waiting:
                self._waiting[0].woken.release()  # That submitter runs the next flush.
            else:
                self._flushing = False
