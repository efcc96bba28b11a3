"""One admitted call, whatever its protocol: its waits for its peer, its turns, and its end."""

from collections.abc import Callable, Iterable, Iterator
from time import monotonic
from typing import Any, Protocol, TypeVar

from betabucket_server.rpc.lanes import Lane
from betabucket_server.rpc.methods.errors import Failure
from betabucket_server.service.checkpoints import call_check
from betabucket_server.service.delivery import TakeBack, take_backs

Result = TypeVar("Result")

LARGE_BYTES = 64 * 2**10  # A larger request is long work, and a larger reply may be left unread.


class Peer(Protocol):
    """What a front knows of the other end of a call. gRPC's `ServicerContext` is one."""

    def peer(self) -> str:
        """Names the connection."""

    def is_active(self) -> bool: ...

    def time_remaining(self) -> float: ...

    def cancel(self) -> object: ...

    def add_callback(self, callback: Callable[[], None]) -> bool:
        """Have it called when the call is over. False if it is already."""


def overloaded() -> Failure:
    text = "the server is overloaded; back off, send larger batches, or add a replica"
    return Failure("RESOURCE_EXHAUSTED", text)


def deadline_passed() -> Failure:
    return Failure("DEADLINE_EXCEEDED", "the deadline passed before the call was answered")


class _Postponed(Exception):
    """A call has turned out to be long, and no long turn is free."""


class Call:
    """Made on the lane's thread. `with call:` marks a wait for the peer, which may be cut short."""

    __slots__ = ("_lane", "_long_since", "_peer", "_turns", "size", "take_backs")

    def __init__(self, lane: Lane, peer: Peer) -> None:
        self._lane, self._peer, self.size = lane, peer, 0
        self._long_since: float | None = None  # when it began its work in a long turn
        self._turns = lane.short  # those that it holds one of, or last asked for
        self.take_backs: list[TakeBack] = []

    def __enter__(self) -> None:
        self._lane.idle[self] = monotonic()

    def __exit__(self, *_: object) -> None:
        self._lane.idle.pop(self, None)

    def has_ended(self) -> bool:
        return not (self._peer.time_remaining() and self._peer.is_active())

    def cancel(self) -> None:
        self._peer.cancel()

    def work(self, size: int, job: Callable[..., Result], *arguments: Any) -> Result:
        """Run a job in its turn. `size` is the bytes of the request.

        Decisions that it counted as shown are taken back if the call has ended meanwhile.
        """
        take_backs.set(self.take_backs)
        result = self._work_in_turn(size, job, arguments)
        if self.take_backs and self.has_ended():
            self.take_back([])
            self._raise_if_ended()
        return result

    def take_back(self, rows: list[int]) -> None:
        """For the rows of the reply that its caller will never see; with none, for all of them."""
        for take_back in self.take_backs:
            take_back(rows)

    def _work_in_turn(
        self, size: int, job: Callable[..., Result], arguments: tuple[Any, ...]
    ) -> Result:
        """A job that reaches a checkpoint is long. If no long turn is free it starts again in
        one, so that it holds nothing but its request while it waits, and decides nothing too early.
        """
        try:
            self._take_first_turn(size)
            try:
                return job(*arguments)
            except _Postponed:
                self._turns.give_back(self)
            self._take_long_turn()
            return job(*arguments)
        finally:
            if self._long_since is not None and self._turns.waiting:
                self._lane.rest_while_calls_arrive(monotonic() - self._long_since)
            self._turns.give_back(self)

    def stream(self, size: int, job: Callable[[], Iterable[Result]]) -> Iterator[Result]:
        """As `work`, for a job with many replies. Until the next is asked for, the call is idle."""
        try:
            self._take_first_turn(size)
            for reply in job():
                with self:
                    yield reply
        finally:
            self._turns.give_back(self)

    def stay_until_read(self, size: int) -> None:
        """Keep a place for a large reply, which stays in memory after its thread has gone on."""

        def leave() -> None:
            self._lane.idle.pop(self, None)
            self._lane.calls.pop()

        self.size = size
        self._lane.calls.append(None)
        self._lane.idle[self] = monotonic()
        if not self._peer.add_callback(leave):
            leave()

    def _take_first_turn(self, size: int) -> None:
        self.size = size
        call_check.set(self._check)
        if size > LARGE_BYTES or not self._lane.short.total:
            self._take_long_turn()
        elif not self._turns.try_take(self, ""):
            self._turns.wait_for(self, "", self._peer.time_remaining())
            self._raise_if_ended()
        elif not self._peer.time_remaining():  # the cheaper check, for a call that did not wait
            self._raise_if_ended()

    def _take_long_turn(self) -> None:
        self._turns, connection = self._lane.long, self._peer.peer()
        self._lane.long_arrivals += 1
        if not self._turns.try_take(self, connection):
            if self._lane.long_queue_is_full(self.size):
                raise overloaded()
            self._turns.wait_for(self, connection, self._peer.time_remaining())
        self._raise_if_ended()
        self._long_since = monotonic()

    def _check(self) -> None:
        self._raise_if_ended()
        if self._turns is not self._lane.long:
            if not self._lane.long.try_take(self, self._peer.peer()):
                raise _Postponed
            self._turns.give_back(self)
            self._turns = self._lane.long

    def _raise_if_ended(self) -> None:
        if not self._peer.time_remaining():
            raise deadline_passed()
        if not self._peer.is_active():
            raise Failure("CANCELLED", "the call was cancelled")
