"""Tells the server which prefetched decisions were served, since only those count."""

import logging
import time
from contextlib import suppress
from operator import attrgetter
from weakref import WeakSet

from betabucket._operations.handle import Handle
from betabucket._operations.parts import send_in_parts
from betabucket._transport import exits
from betabucket._transport.outbox import Outbox, close_every_outbox
from betabucket._transport.steps import Operation, Wait
from betabucket._wire import scalars
from betabucket.decisions import Decision
from betabucket.errors import NotFoundError, UnavailableError
from betabucket.v1 import bandit_service_pb2 as api

_LINGER = 0.02  # seconds
_CAPACITY = 200_000
_POLL_SECONDS = 0.0005

_log = logging.getLogger("betabucket")


class ServedDecisions(Outbox[Decision]):
    def __init__(self, bandit: Handle) -> None:
        self._name, self._session = bandit.name, bandit.session
        grace = self._session.background.timeout
        super().__init__(self._report, self._warn, capacity=_CAPACITY, grace=grace, linger=_LINGER)
        self._session.buffers.add(self)
        exits.before_worker_ends(close_every_outbox)

    def go_before_rewards(self) -> None:
        """Have this client's updates wait for their decisions to be reported."""
        # A new set, since an update may be going through the old one.
        others = self._session.unreported.get(self._name, ())
        self._session.unreported[self._name] = WeakSet([*others, self])

    def wait(self, timeout: scalars.Duration | None) -> None:
        allowed = self._session.background.timeout if timeout is None else timeout
        if not self.flush(scalars.time_allowed(allowed)):
            raise UnavailableError(f"{len(self):,} served decisions are yet to be reported")

    def _report(self, decisions: list[Decision]) -> None:
        def build(part: slice) -> api.ReportServedRequest:
            return api.ReportServedRequest(
                bandit=self._name,
                ids=map(attrgetter("id"), decisions[part]),
                over_cap_count=sum(map(attrgetter("over_cap"), decisions[part])),
            )

        def send(request: api.ReportServedRequest) -> Operation[api.ReportServedResponse]:
            return self._session.background.call(request, api.ReportServedResponse)

        with suppress(NotFoundError):
            self._session.background_driver.run(send_in_parts(build, send, len(decisions)))

    def _warn(self, decisions: list[Decision], error: Exception) -> None:
        text = "%d served decisions of %s were not reported: %s"
        _log.warning(text, len(decisions), self._name, error)


def until_reported(bandit: Handle, seconds: float, id: str | None = None) -> Operation[float]:
    """Wait until one decision, or all, are reported served, so that a reward for it counts.

    Returns how many of the `seconds` are left.
    """
    deadline = time.monotonic() + seconds
    for served in bandit.session.unreported.get(bandit.name, ()):
        if id is None or served.holds(lambda decision: decision.id == id):
            is_done = served.hurry()
            while not is_done():  # Its sender is a thread, whose signal a task could not wait for.
                if time.monotonic() + _POLL_SECONDS >= deadline:
                    raise bandit.session.no_answer()
                yield Wait(_POLL_SECONDS)
    return deadline - time.monotonic()
