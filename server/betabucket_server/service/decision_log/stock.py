"""Calls that were fetched ahead, held until their decisions are reported served."""

import threading
from bisect import bisect_right, insort
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from betabucket_server.model.arrays.types import Bytes, Flags, Words
from betabucket_server.model.format.ids import unpack, widened
from betabucket_server.service.decision_log.entries import Call

HELD_ROWS = 500_000
TIME_TO_REPORT = 60.0  # seconds after a decision can last be served


class Held(NamedTuple):
    call: Call
    waiting: Flags
    until: float


class Stock:
    """A call's serials are consecutive, and so are the calls of one process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[int, Held] = {}  # by first serial
        self._firsts: list[int] = []  # in order
        self._rows = 0
        self._issued = range(0)  # the serials that were ever held

    def hold(self, call: Call, max_age: float) -> None:
        decisions = call.selection.decisions
        first, time = decisions["serial"].item(0), decisions["time"].item(0)
        with self._lock:
            self._held[first] = Held(call, decisions["tag"] != 0, time + max_age + TIME_TO_REPORT)
            insort(self._firsts, first)
            self._rows += len(decisions)
            start, stop = first, first + len(decisions)
            if abs(first - self._issued.stop) < 2**32:  # Otherwise the bandit was loaded again.
                start, stop = min(start, self._issued.start), max(stop, self._issued.stop)
            self._issued = range(start, stop)
            while self._rows > HELD_ROWS or next(iter(self._held.values())).until < time:
                oldest = next(iter(self._held))
                self._rows -= len(self._held.pop(oldest).waiting)
                self._firsts.remove(oldest)

    def issued_all(self, ids: Bytes) -> bool:
        return bool(self._is_own(unpack(ids)[0][:, 0]).all())

    def _is_own(self, serials: Words) -> Flags:
        start, stop = np.uint64(self._issued.start), np.uint64(self._issued.stop)
        return (serials >= start) & (serials < stop)

    def take(self, ids: Bytes) -> tuple[list[tuple[Call, Flags]], int]:
        """Return the decisions that these are the first report of, and how many came too late."""
        serials, found = unpack(ids)[0][:, 0], []
        with self._lock:
            unmatched = self._is_own(serials)
            lowest = max(bisect_right(self._firsts, int(serials.min())) - 1, 0)
            for first in self._firsts[lowest : bisect_right(self._firsts, int(serials.max()))]:
                call, waiting, _ = self._held[first]
                offsets = serials - np.uint64(first)
                rows = (offsets < len(waiting)).nonzero()[0]
                unmatched[rows], indexes = False, offsets[rows].astype(np.int64)
                issued = call.selection.ids[indexes]
                same = widened(issued, ids.shape[1]) == widened(ids[rows], issued.shape[1])
                served = np.zeros(len(waiting), np.bool_)
                served[indexes[same.all(axis=1)]] = True
                if (served := served & waiting).any():
                    waiting &= ~served
                    found.append((call, served))
        return found, int(unmatched.sum())

    def forget(self, segments: Collection[str]) -> None:
        with self._lock:
            for call, waiting, _ in self._held.values():
                waiting[[name in segments for name in call.located.segments or ()]] = False
