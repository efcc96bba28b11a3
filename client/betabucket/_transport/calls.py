"""One call: attempts, on one server after another, until a reply, a refusal or the deadline."""

import itertools
import random
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from google.protobuf.message import Message
from grpc import StatusCode

from betabucket import errors
from betabucket._transport.channels import is_one_server
from betabucket._transport.steps import Attempt, Operation, Route, Wait
from betabucket._wire import columns
from betabucket._wire.scalars import refusal
from betabucket.errors import UnavailableError
from betabucket.v1 import types_pb2 as types

# How long a server that failed is tried after the others, in seconds.
_LEAST_AVOIDED = 3.0
_MOST_AVOIDED = 20.0  # by then, keepalive pings have disconnected a server that still hangs
_AVOIDED_PER_SECOND_LOST = 10
Reply = TypeVar("Reply", bound=Message)

_FIRST_PAUSE = 0.01
_LONGEST_PAUSE = 0.25

# Our own, so that retries do not disturb a caller's seeded `random`.
_jitter = random.SystemRandom()
_ERRORS: dict[StatusCode, type[errors.BetabucketError]] = {
    StatusCode.INVALID_ARGUMENT: errors.InvalidRequestError,
    StatusCode.NOT_FOUND: errors.NotFoundError,
    StatusCode.ALREADY_EXISTS: errors.ConflictError,
    StatusCode.ABORTED: errors.ConflictError,
    StatusCode.FAILED_PRECONDITION: errors.ConflictError,
    StatusCode.UNAUTHENTICATED: errors.AuthError,
    StatusCode.PERMISSION_DENIED: errors.AuthError,
    StatusCode.RESOURCE_EXHAUSTED: errors.OverloadedError,
    StatusCode.UNAVAILABLE: errors.UnavailableError,
    StatusCode.DEADLINE_EXCEEDED: errors.UnavailableError,
    StatusCode.CANCELLED: errors.UnavailableError,
}

# gRPC tells these apart only in its text.
_TOO_LARGE = "larger than max"
_CONNECTION_CUT = ("Stream removed", "RST_STREAM")
_NEVER_SENT = ("failed to connect to all", "connections to all backends", "errors resolving")


class Replicas:
    """Takes the addresses in turn. gRPC does the same among the servers behind one name."""

    def __init__(self, addresses: str | Iterable[str]) -> None:
        self.addresses = [address.strip() for address in columns.name_list(addresses, "address")]
        if not self.addresses or not all(self.addresses):
            raise refusal("address", "give HOST:PORT, or a list of them")
        for address in self.addresses:
            # gRPC would take it for a host's name, and a fallback would then hide the mistake.
            if address.startswith(("http://", "https://", "grpc://", "grpcs://")):
                raise refusal("address", f"{address!r} is a URL; give the gRPC port, as HOST:PORT")
        alone = len(self.addresses) == 1 and is_one_server(self.addresses[0])
        self._healthy = [] if alone else [Route(address, True) for address in self.addresses]
        # Servers whose store is down may all call themselves unhealthy, and can still select.
        self._last_resort = [Route(address, False) for address in self.addresses]
        self._turns = itertools.count()
        self._avoided_until: dict[Route, float] = {}

    def in_order(self) -> Sequence[Route]:
        if not self._healthy:
            return self._last_resort
        now = time.monotonic()
        avoided = [route for route in self._healthy if self._avoided_until.get(route, 0) > now]
        trusted = [route for route in self._healthy if route not in avoided]
        turn = next(self._turns) % (len(trusted) or 1)
        return trusted[turn:] + trusted[:turn] + avoided + self._last_resort

    def avoid(self, route: Route, seconds_lost: float) -> None:
        """Try the others first, for longer the more time the failed attempt took."""
        seconds = min(max(_LEAST_AVOIDED, _AVOIDED_PER_SECOND_LOST * seconds_lost), _MOST_AVOIDED)
        self._avoided_until[route] = time.monotonic() + seconds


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


@dataclass(frozen=True)
class Failure:
    error: errors.BetabucketError
    timed_out: bool
    may_have_run: bool
    """The server may have done what was asked, and the reply was lost."""


def read_failure(status: Any) -> Failure:
    """`status` is a `grpc.RpcError` of either client."""
    code, text = status.code(), status.details() or status.code().name
    trailers = {key: value for key, value in status.trailing_metadata() or ()}  # noqa: C416
    detail = types.ErrorDetail.FromString(trailers.get("betabucket-error-bin", b""))

    kind = _ERRORS.get(code, errors.ServerError)
    if kind is errors.OverloadedError and (detail.limit_exceeded or _TOO_LARGE in text):
        kind = errors.LimitExceededError
    elif kind is errors.ServerError and any(sign in text for sign in _CONNECTION_CUT):
        kind = errors.UnavailableError
    error = kind(text, field=detail.field, rows=detail.rows)
    if isinstance(error, errors.LimitExceededError):
        error.fitting_rows = detail.fitting_rows

    unanswered = kind in (errors.UnavailableError, errors.ServerError)
    may_have_run = unanswered and not text.startswith(_NEVER_SENT)
    return Failure(error, code is StatusCode.DEADLINE_EXCEEDED, may_have_run)
