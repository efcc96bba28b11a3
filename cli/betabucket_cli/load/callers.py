"""The threads of one worker process, which send rounds and time them."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import compress

from betabucket_cli.load.bookkeeper import COUNTED, Bookkeeper, Updates
from betabucket_cli.load.measures import Calls, Measures, Progress
from betabucket_cli.load.plan import Plan
from betabucket_cli.load.schedule import ClosedLoop, OpenLoop
from betabucket_cli.load.traffic import Traffic
from betabucket_cli.load.wire import CallFailed, Wire

NOT_SENT = "NOT_SENT"

_NAP_SECONDS = 0.01
_SECONDS_AFTER_FAILURE = 0.05  # so that a closed loop does not spin on a dead server


class Callers:
    def __init__(self, plan: Plan, wire: Wire) -> None:
        self._plan, self._wire = plan, wire
        self._traffic = Traffic(plan)
        self._bookkeeper = Bookkeeper(wire)
        self._measures = Measures()
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def progress(self) -> Progress:
        with self._lock:
            return self._measures.progress()

    def run(self, schedule: ClosedLoop | OpenLoop, carry_on: Callable[[], bool]) -> Measures:
        """Send rounds until the schedule ends, or `carry_on`, which is asked often, says no."""
        measures, cpu_before = self._measures, time.process_time()
        with ThreadPoolExecutor(self._plan.concurrency) as threads:
            callers = [threads.submit(self._call, schedule) for _ in range(self._plan.concurrency)]
            try:
                while carry_on():
                    self._nap()
                    if time.monotonic() >= schedule.end and all(each.done() for each in callers):
                        break
            finally:
                self._stopping.set()
            for caller in callers:
                caller.result()
        ended = time.monotonic()
        measures.seconds = max(ended - schedule.start, _NAP_SECONDS)
        measures.cpu_seconds = time.process_time() - cpu_before
        for overdue, count in schedule.unsent(ended):
            measures.selects.errors[NOT_SENT] += count
            measures.selects.latencies.record(overdue, count)
            measures.rounds += count
            measures.held_rounds += count
        measures.tally = self._bookkeeper.close(self._plan.patience)
        return measures

    def _nap(self) -> None:
        """What makes this thread wake late delays the callers too, and is not the server."""
        alarm = time.monotonic() + _NAP_SECONDS
        time.sleep(_NAP_SECONDS)
        self._measures.hiccups.record(time.monotonic() - alarm)

    def _call(self, schedule: ClosedLoop | OpenLoop) -> None:
        while not self._stopping.is_set():
            segments, rewards = self._traffic.batch()
            free_at = time.monotonic()
            if (due := schedule.claim()) is None or self._stopping.wait(due - time.monotonic()):
                return
            with self._lock:
                self._measures.rounds += 1
                self._measures.held_rounds += due < free_at
            if not self._round(due, segments, rewards) and self._plan.rate is None:
                self._stopping.wait(_SECONDS_AFTER_FAILURE)

    def _round(self, due: float, segments: list[str], rewards: list[float]) -> bool:
        """Return whether the select was answered."""
        selects, lateness = self._measures.selects, time.monotonic() - due
        try:
            served = self._wire.select(segments)
        except CallFailed as failure:
            self._failed(selects, due, failure)
            return False
        self._answered(selects, due, len(segments))

        updates = Updates(list(zip(segments, served.arms, strict=True)), served.ids, rewards)
        if not all(served.ids):  # the server's store is down
            self._note(selects, "NO_ID")
            updates = Updates._make(list(compress(column, served.ids)) for column in updates)
        if updates.ids:
            # Had the round left on time, its update would have been due that much sooner too.
            self._update(time.monotonic() - lateness, updates)
        return True

    def _update(self, due: float, updates: Updates) -> None:
        calls = self._measures.updates
        if self._bookkeeper.full:
            return self._note(calls, NOT_SENT)
        try:
            statuses = self._wire.update(updates.ids, updates.rewards)
        except CallFailed as failure:
            if not failure.refused:
                self._bookkeeper.unanswered(updates)
            return self._failed(calls, due, failure)
        self._answered(calls, due, len(statuses))
        self._bookkeeper.answered(updates, statuses)
        for status in set(statuses) - COUNTED:
            self._note(calls, f"{status.name}_ID")
        return None

    def _answered(self, calls: Calls, due: float, rows: int) -> None:
        latency = time.monotonic() - due
        with self._lock:
            calls.answered += 1
            calls.rows += rows
            calls.latencies.record(latency)

    def _failed(self, calls: Calls, due: float, failure: CallFailed) -> None:
        self._note(calls, failure.code)
        # Leaving out the timeouts would flatter the server, and so would putting in quick failures.
        if failure.timed_out:
            with self._lock:
                calls.latencies.record(time.monotonic() - due)

    def _note(self, calls: Calls, error: str) -> None:
        with self._lock:
            calls.errors[error] += 1
