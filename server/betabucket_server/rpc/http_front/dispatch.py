"""Takes calls from the event loop to their lanes and back, and merges those that wait together.

Calls gather while more keep coming, and while the batch before them is being answered. So a lone
call waits for nothing, and batches, each of which costs as much as ten calls, grow with the load.
"""

from asyncio import AbstractEventLoop
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from time import perf_counter

from betabucket_server.model.errors import Refusal
from betabucket_server.rpc.calls import LARGE_BYTES, Call, deadline_passed, overloaded
from betabucket_server.rpc.gate import Route
from betabucket_server.rpc.http_front.callers import Caller, Callers
from betabucket_server.rpc.lanes import Lane
from betabucket_server.rpc.methods.errors import Failure, failure_for

MERGED_BYTES = 8 * 2**10  # A larger request is not parsed on the event loop.
LONGEST_HOLD = 0.01  # seconds that calls gather, though more come or the store is slow
QUIET_ROUNDS = 3  # of the event loop: one writes a reply, one reads a request, one dispatches it

Key = tuple[Route, Hashable]
Outcomes = Sequence[bytes | Failure]


class Dispatcher:
    """All but `_work` runs on the event loop. Selects are taken back on `writing_lane`."""

    def __init__(self, loop: AbstractEventLoop, writing_lane: Lane) -> None:
        self._loop, self._writing_lane = loop, writing_lane
        self._gathering: dict[Key, Callers] = {}
        self._under_way: Counter[Key] = Counter()

    def dispatch(self, route: Route, caller: Caller) -> None:
        """See to it that the caller is told an outcome."""
        if (shared := _merge_key(route, caller)) is None:
            self._submit(route, Callers([caller]), None)
        elif (callers := self._gathering.get(key := (route, shared))) is not None:
            callers.append(caller)
        else:
            callers = self._gathering[key] = Callers([caller])
            if key in self._under_way:
                self._loop.call_later(LONGEST_HOLD, self._release, key, callers)
            else:
                self._loop.call_soon(self._release_when_quiet, key, callers, 1, 0)

    def _release_when_quiet(self, key: Key, callers: Callers, seen: int, rounds: int) -> None:
        """Wait `rounds` more rounds, and start again if there are more callers than were `seen`."""
        if len(callers) > seen:
            rounds = QUIET_ROUNDS
        if rounds and perf_counter() - callers[0].arrived < LONGEST_HOLD:
            self._loop.call_soon(self._release_when_quiet, key, callers, len(callers), rounds - 1)
        else:
            self._release(key, callers)

    def _release(self, key: Key, callers: Callers) -> None:
        if self._gathering.get(key) is callers:
            del self._gathering[key]
            self._submit(key[0], callers, key)

    def _submit(self, route: Route, callers: Callers, key: Key | None) -> None:
        if route.lane.is_full():  # It had room when their headers came.
            failure = route.failed(overloaded(), len(callers))
            for caller in callers:
                caller.tell(failure)
            return
        if key:
            self._under_way[key] += 1
        route.lane.submit(self._work, route, callers, key)

    def _work(self, route: Route, callers: Callers, key: Key | None) -> None:
        answered = list(_answer(route, callers))
        with suppress(RuntimeError):  # The loop has closed, at the end of a drain.
            self._loop.call_soon_threadsafe(self._finish, key, answered)

    def _finish(self, key: Key | None, answered: list[tuple[Call, Callers, Outcomes]]) -> None:
        for call, callers, outcomes in answered:
            self._deliver(call, callers, outcomes)
        if key:
            self._under_way[key] -= 1
            if not self._under_way[key]:
                del self._under_way[key]
            if next_callers := self._gathering.get(key):
                self._release_when_quiet(key, next_callers, 0, QUIET_ROUNDS)

    def _deliver(self, call: Call, callers: Callers, outcomes: Outcomes) -> None:
        now, lost = perf_counter(), []
        for row, (caller, outcome) in enumerate(zip(callers, outcomes, strict=True)):
            if isinstance(outcome, Failure):
                caller.tell(outcome)
            elif now < caller.deadline and caller.is_waiting():
                if len(outcome) > LARGE_BYTES:
                    call.stay_until_read(len(outcome))
                caller.outcome.set_result(outcome)
            else:
                lost.append(row)
                caller.tell(deadline_passed())
        if lost and call.take_backs:
            self._writing_lane.submit(call.take_back, lost if len(lost) < len(callers) else [])


def _merge_key(route: Route, caller: Caller) -> Hashable | None:
    if route.merge_key is None or len(caller.payload) > MERGED_BYTES:
        return None
    try:
        caller.request = route.checked(caller.codec.parse(caller.payload))
    except Refusal:  # It is refused again on the usual way, where that is counted and timed.
        return None
    return route.merge_key(caller.request)


def _answer(route: Route, callers: Callers) -> Iterator[tuple[Call, Callers, Outcomes]]:
    """A refused batch stored nothing. It is tried again in parts, until each fault is alone."""
    call, first = Call(route.lane, callers), callers[0]
    try:
        if first.request is None:
            replies = [route.answer(call, first.payload, first.codec.parse, first.arrived)]
        else:
            size = sum([len(caller.payload) for caller in callers])
            requests = [caller.request for caller in callers]
            replies = route.answer_together(call, size, requests, [c.arrived for c in callers])
        pairs = zip(callers, replies, strict=True)
        yield call, callers, [caller.codec.serialize(reply) for caller, reply in pairs]
    except Refusal as refusal:
        for part in _parts(callers, refusal.rows):
            yield from _answer(route, Callers(part))
    except Exception as error:
        yield call, callers, [failure_for(error)] * len(callers)


def _parts(callers: Callers, blamed_rows: list[int]) -> list[list[Caller]]:
    blamed = set(blamed_rows).intersection(range(len(callers)))
    if not blamed:
        return [callers[: len(callers) // 2], callers[len(callers) // 2 :]]
    others = [caller for row, caller in enumerate(callers) if row not in blamed]
    return [part for part in (others, *([callers[row]] for row in sorted(blamed))) if part]
