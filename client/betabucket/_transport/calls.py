"""One call: attempts, on one server after another, until a reply, a refusal or the deadline."""

import random
import time
from collections.abc import Callable
from typing import Any, TypeVar

from google.protobuf.message import Message

from betabucket._transport.failures import read_failure
from betabucket._transport.replicas import Replicas
from betabucket._transport.steps import Attempt, Operation, Wait
from betabucket.errors import UnavailableError

Reply = TypeVar("Reply", bound=Message)

_FIRST_PAUSE = 0.01
_LONGEST_PAUSE = 0.25

# Our own, so that retries do not disturb a caller's seeded `random`.
_jitter = random.SystemRandom()


class Caller:
    def __init__(self, replicas: Replicas, timeout: float) -> None:
        self.replicas = replicas
        self.timeout = timeout

    def call(
        self,
        request: Message,
        reply_type: type[Reply],
        *,
        deadline: float | None = None,
        after_failure: Callable[[bool], None] | None = None,
    ) -> Operation[Reply]:
        """Send a request to the method that takes its type, in whichever service.

        `deadline` is on the monotonic clock. `after_failure` hears of each attempt that brought no
        reply, and whether the server may have run it. It may change the request for the next one.
        """
        deadline = deadline or time.monotonic() + self.timeout
        reason, pause = None, _FIRST_PAUSE
        # Where there is another server to try, one that hangs must not use up all the time.
        share = 0.5 if len(self.replicas.addresses) > 1 else 1.0
        while True:
            for route in self.replicas.in_order():
                if (remaining := deadline - time.monotonic()) <= 0:
                    raise self.no_answer(reason)
                try:
                    outcome = yield Attempt(route, request, remaining * share)
                except GeneratorExit:
                    if after_failure:
                        after_failure(True)
                    raise
                if isinstance(outcome, reply_type):
                    return outcome

                failure = read_failure(outcome)
                if after_failure:
                    after_failure(failure.may_have_run)
                if not isinstance(failure.error, UnavailableError):
                    raise failure.error
                if not failure.timed_out:
                    reason = failure.error
                elif share == 1:
                    raise self.no_answer(reason)
                else:
                    share = 1.0
                self.replicas.avoid(route, seconds_lost=remaining - (deadline - time.monotonic()))
            yield Wait(max(0, min(pause * _jitter.uniform(0.5, 1), deadline - time.monotonic())))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def all_pages(self, request: Any, reply_type: type[Reply]) -> Operation[Reply]:
        """One reply with the rows of a whole listing, where each page has the token of the next."""
        whole = reply_type()
        while True:
            page: Any = yield from self.call(request, reply_type)
            whole.MergeFrom(page)
            if not page.next_page_token:
                return whole
            request.page_token = page.next_page_token

    def no_answer(self, reason: UnavailableError | None = None) -> UnavailableError:
        message = f"no answer from {', '.join(self.replicas.addresses)} before the deadline"
        return type(reason)(f"{message}: {reason}") if reason else UnavailableError(message)
