"""Takes back decisions that never reached their caller, so that they do not become failures."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from betabucket._transport.blocking import BlockingDriver
from betabucket._transport.calls import Caller
from betabucket._transport.outbox import Outbox
from betabucket.errors import NotFoundError, UsageError
from betabucket.v1 import bandit_service_pb2 as api

_SECONDS_VALID = 60.0
_SECONDS_ON_CLOSE = 2.0
_CAPACITY = 100_000

_log = logging.getLogger("betabucket")


class _Undelivered(NamedTuple):
    bandit: str
    request_id: str
    rows: Sequence[int]
    expires: float


class Withdrawals:
    def __init__(self, caller: Caller, driver: BlockingDriver) -> None:
        self._caller = caller
        self._driver = driver
        self._outbox = Outbox(self._send, _warn, capacity=_CAPACITY, grace=_SECONDS_ON_CLOSE)

    def add(self, bandit: str, request_id: str, rows: Sequence[int] = ()) -> None:
        """Withdraw some rows of a call, or all of it. This neither waits nor raises."""
        item = _Undelivered(bandit, request_id, rows, time.monotonic() + _SECONDS_VALID)
        try:
            if not self._outbox.put(item):
                _warn([item], "too many are waiting")
        except UsageError:
            _warn([item], "the client is closed")

    def close(self) -> None:
        self._outbox.close()

    def _send(self, items: list[_Undelivered]) -> None:
        now = time.monotonic()
        by_bandit = defaultdict(list)
        for bandit, request_id, rows, expires in items:
            if expires > now:
                by_bandit[bandit].append(api.Withdrawal(request_id=request_id, rows=rows))
        for bandit, withdrawals in by_bandit.items():
            request = api.WithdrawRequest(bandit=bandit, withdrawals=withdrawals)
            with suppress(NotFoundError):
                self._driver.run(self._caller.call(request, api.WithdrawResponse))
        if expired := [item for item in items if item.expires <= now]:
            _warn(expired, "the server was away for over a minute")


def _warn(items: list[_Undelivered], reason: object) -> None:
    _log.warning(
        "%d undelivered selects were not withdrawn, and may count as shown: %s", len(items), reason
    )
