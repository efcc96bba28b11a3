"""The threads of one worker process, which send rounds and time them."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import compress

from betabucket._wire.contexts import ContextColumns
from betabucket_cli.load.acknowledgements import COUNTED, Acknowledgements, Updates
from betabucket_cli.load.measures import NO_SEGMENT, Calls, Measures, Progress
from betabucket_cli.load.plan import Plan
from betabucket_cli.load.schedule import Schedule
from betabucket_cli.load.traffic import Traffic
from betabucket_cli.load.wire import CallFailed, Wire

NOT_SENT = "NOT_SENT"

_SECONDS_BETWEEN_REPORTS = 0.1
_SECONDS_AFTER_FAILURE = 0.05  # so that a closed loop does not spin on a dead server


class Callers:
    def __init__(self, plan: Plan, wire: Wire) -> None:
        self._plan, self._wire = plan, wire
        self._traffic = Traffic(plan)
        self._acknowledgements = Acknowledgements(wire)
        self._measures = Measures()
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def run(self, schedule: Schedule, carry_on: Callable[[Progress], bool]) -> Measures:
        """Send rounds until the schedule ends, or `carry_on`, which is asked often, says no."""
        measures = self._measures
        with ThreadPoolExecutor(self._plan.callers) as threads:
            callers = [threads.submit(self._call, schedule) for _ in range(self._plan.callers)]
            try:
                while carry_on(self._progress()):
                    if (left := schedule.end - time.monotonic()) > 0:
                        time.sleep(min(left, _SECONDS_BETWEEN_REPORTS))
                    elif not wait(callers, _SECONDS_BETWEEN_REPORTS).not_done:
                        break
            finally:
                self._stopping.set()
            for caller in callers:
                caller.result()
        ended = time.monotonic()
        measures.seconds = max(ended - schedule.start, 0.01)  # it may be stopped before its start
        for overdue, count in schedule.unsent(ended):
            measures.selects.errors[NOT_SENT] += count
            measures.selects.latencies.record(overdue, count)
        measures.tally = self._acknowledgements.close(self._plan.patience)
        return measures

    def _progress(self) -> Progress:
        selects, updates = self._measures.selects, self._measures.updates
        with self._lock:
            return Progress(selects.rows, selects.errors.total() + updates.errors.total())

    def _call(self, schedule: Schedule) -> None:
        while not self._stopping.is_set():
            contexts, rewards = self._traffic.batch()
            if (due := schedule.claim()) is None or self._stopping.wait(due - time.monotonic()):
                return
            if not self._round(due, contexts, rewards) and self._plan.rate is None:
                self._stopping.wait(_SECONDS_AFTER_FAILURE)

    def _round(self, due: float, contexts: ContextColumns, rewards: list[float]) -> bool:
        """Return whether the select was answered."""
        selects, lateness = self._measures.selects, time.monotonic() - due
        try:
            arms, ids = self._wire.select(contexts)
        except CallFailed as failure:
            self._failed(selects, due, failure)
            return False
        self._answered(selects, due, contexts.rows)

        segments = contexts.segments or [NO_SEGMENT] * contexts.rows
        updates = Updates(list(zip(segments, arms, strict=True)), ids, rewards)
        if not all(ids):  # the server's store is down
            self._note(selects, "NO_ID")
            updates = Updates._make(list(compress(column, ids)) for column in updates)
        if updates.ids:
            # The update is charged the select's lateness: on time, it would have left sooner too.
            self._update(time.monotonic() - lateness, updates)
        return True

    def _update(self, due: float, updates: Updates) -> None:
        calls = self._measures.updates
        if self._acknowledgements.full:
            return self._note(calls, NOT_SENT)
        try:
            statuses = self._wire.update(updates.ids, updates.rewards)
        except CallFailed as failure:
            if not failure.refused:
                self._acknowledgements.unanswered(updates)
            return self._failed(calls, due, failure)
        self._answered(calls, due, len(statuses))
        self._acknowledgements.answered(updates, statuses)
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
        # Timeouts count as latencies and quick failures do not: the reverse would look too fast.
        if failure.timed_out:
            with self._lock:
                calls.latencies.record(time.monotonic() - due)

    def _note(self, calls: Calls, error: str) -> None:
        with self._lock:
            calls.errors[error] += 1
